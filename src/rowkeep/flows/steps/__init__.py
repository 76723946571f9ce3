"""The step families. Each is a thin mapping onto the engine's operations."""

from rowkeep.flows.steps import bot_nodes, bot_storage, operations, stages, store_steps

# By `type`, and for `type: func` by `func_type/func_id`.
STEP_TYPES = stages.STEPS | store_steps.STEPS | operations.STEPS | bot_nodes.CHAT_STEPS
FUNCTIONS = bot_storage.STEPS | bot_nodes.STEPS
