// Conveniences for forms. No script ever parses a value, so none can be rounded.

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

let linesAdded = 0;

on("click", "[data-add]", (button) => {
  const template = button.closest("[data-lines]").querySelector("template");
  const line = template.content.firstElementChild.cloneNode(true);
  linesAdded += 1;
  for (const input of line.querySelectorAll("[data-numbered]")) input.value = `added-${linesAdded}`;
  template.before(line);
  line.querySelector("input:not([type=hidden])").focus();
});

on("click", "[data-remove]", (button) => {
  button.closest("[data-lines]").querySelector("[data-add]").focus();
  button.closest("[data-line]").remove();
});

on("click", "[data-copy]", async (button) => {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Over plain HTTP to another machine, browsers offer only the older way.
  if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

// Typing must replace a mask, not add to it.
on("focusin", "textarea", (box) => {
  if (/^•+$/.test(box.value)) box.select();
});

on("change", "[data-tick-all]", (all) => {
  for (const box of all.form.querySelectorAll("[name=row]")) box.checked = all.checked;
});

on("click", ".rows tbody tr", (row, event) => {
  if (!event.target.closest("a, .tick") && getSelection().isCollapsed) row.querySelector("a.key").click();
});

on("submit", "[data-confirm]", (form, event) => {
  if (!confirm(form.dataset.confirm)) event.preventDefault();
});

on("keydown", "body", (_, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  }
  const search = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
});
