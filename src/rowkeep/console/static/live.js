// Keeps a page current: the parts marked data-refreshed are fetched again, and times count on.

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// As `span` in formats.py.
function span(seconds, units) {
  let whole = Math.max(0, Math.floor(seconds));
  const first = UNITS.findIndex(([, size]) => size <= Math.max(whole, 1));
  const parts = [];
  for (const [name, size] of UNITS.slice(first, first + units)) {
    parts.push(`${Math.floor(whole / size)}${name}`);
    whole %= size;
  }
  return parts.join(" ");
}

// From the server's figures, since this machine's clock may be wrong.
const shownAt = new WeakMap();

function countOn() {
  for (const time of document.querySelectorAll("[data-left], [data-ago]")) {
    if (!shownAt.has(time)) shownAt.set(time, Date.now());
    const passed = (Date.now() - shownAt.get(time)) / 1000;
    const { left, ago } = time.dataset;
    time.textContent = left ? span(left - passed, 2) : `${span(Number(ago) + passed, 1)} ago`;
  }
}

async function fetchText(address, options) {
  const response = await fetch(address, options);
  if (response.redirected) location.assign(location.pathname + location.search); // signed out
  return [response.ok && !response.redirected, await response.text()];
}

function swapIn(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const old of document.querySelectorAll("[data-refreshed]")) {
    // A page that only reports an error has no such part.
    const fresh = page.getElementById(old.id) ?? (old.id === "outcome" && errorIn(page));
    if (!fresh) continue;
    const controls = (part) => [...part.querySelectorAll("a, button, input")];
    const focused = controls(old).indexOf(document.activeElement);
    const href = document.activeElement?.getAttribute("href");
    const { scrollLeft, scrollTop } = old.querySelector(".sheet") ?? {};
    old.replaceWith(fresh);
    fresh.querySelector(".sheet")?.scrollTo(scrollLeft, scrollTop);
    for (const row of fresh.querySelectorAll("[data-version]")) {
      row.classList.toggle("fresh", Number(row.dataset.version) > Number(old.dataset.revision));
    }
    if (focused >= 0) {
      const alike = controls(fresh).filter((each) => href && each.getAttribute("href") === href);
      (alike.length === 1 ? alike[0] : controls(fresh)[focused])?.focus({ preventScroll: true });
    }
  }
  countOn();
}

function errorIn(page) {
  const outcome = document.getElementById("outcome").cloneNode();
  const banner = Object.assign(document.createElement("p"), { className: "banner bad", role: "alert" });
  banner.textContent = (page.querySelector("[role=alert]") ?? page.body).textContent;
  outcome.append(banner);
  return outcome;
}

// What somebody has ticked, is clicking or is about to copy must not vanish under their hands.
const isInUse = (part) =>
  part.querySelector(":checked, :active") || (!getSelection().isCollapsed && part.contains(getSelection().anchorNode));

async function refresh(part) {
  const { source, pulse, revision } = part.dataset;
  if (pulse && (await fetchText(pulse))[1] === revision) return true;
  const [ok, html] = await fetchText(source);
  if (ok && !isInUse(part)) swapIn(html);
  return ok;
}

async function follow() {
  let took = 0;
  while (true) {
    await pause(Math.max(1000, took * 5)); // a view that is slow to make is asked for seldom
    const part = document.querySelector("[data-source]");
    if (document.hidden || isInUse(part)) continue;
    const start = performance.now();
    const ok = await refresh(part).catch(() => false);
    document.body.classList.toggle("offline", !ok);
    took = Math.min(performance.now() - start, 12000);
  }
}

// A page cannot be sent with a file chosen, so a preview that reloaded it would lose the file.
document.querySelector("[data-in-place]")?.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const [, html] = await fetchText(location.href, { method: "POST", body: new FormData(form, event.submitter) })
    .catch(() => [false, "The file did not reach the server. If it has changed since, choose it again."]);
  swapIn(html);
  form.ariaBusy = null;
});

countOn();
setInterval(countOn, 1000);
if (document.querySelector("[data-source]")) follow();
