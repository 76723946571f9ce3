"""Every limit on a flow and on a run."""

from rowkeep.model import limits

FLOW_CHARACTERS = 256 * 2**10
FLOW_WEIGHT = 2**20  # with aliases expanded: its characters, and VALUE_WEIGHT for each value
VALUE_WEIGHT = 16
FLOW_DEPTH = 64
EXPRESSION_DEPTH = 32
EXPRESSION_TERMS = 200
CACHED_WEIGHT = 4 * 2**20  # of all the parsed flows that a process keeps

CHAIN_STEPS = 10_000  # in the main chain, or for one item of a `for_each`
RUN_STEPS = 1_000_000
RUN_SECONDS = 300
LOOP_DEPTH = 10
LISTED_STEPS = 1_000  # later ones are counted by node and exit

RUN_BYTES = 128 * 2**20  # that a run holds, or that one step's templates produce
VALUE_DEPTH = limits.DATA_DEPTH + 20  # results wrap rows in a few levels of their own
TEXT_CHARACTERS = limits.DATA_BYTES
NUMBER_DIGITS = 100
SORT_FIELDS = 10
PATTERN_CHARACTERS = 1_000
PATTERN_WORK = 200_000_000  # a compiled pattern's size times the length of the text
PATTERN_SECONDS = 10
