// Shows the kernel's HTML. It patches the page in place, so focus, scrolling and open
// details survive an update. The kernel has escaped all text; nothing here builds HTML.

const keyOf = (node) => node.dataset?.key;

function patchChildren(parent, wanted) {
  const keyed = new Map([...parent.children].filter(keyOf).map((old) => [keyOf(old), old]));
  const plain = [...parent.childNodes].filter((old) => !keyOf(old));
  const nodes = [...wanted.childNodes].map((next) => {
    const old = keyOf(next) ? keyed.get(keyOf(next)) : plain.shift();
    if (old?.nodeName !== next.nodeName) return next;
    if (!old.isEqualNode(next)) patch(old, next);
    return old;
  });
  const kept = new Set(nodes);
  for (const old of [...parent.childNodes]) if (!kept.has(old)) old.remove();
  let cursor = parent.firstChild;
  for (const node of nodes) {
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function patch(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, next);
}

const timeOfDay = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

function writeCountdowns(root, now) {
  for (const clock of root.querySelectorAll("[data-deadline]")) {
    const left = Math.ceil(clock.dataset.deadline - now);
    const text = left > 0 ? `evicted in ${left} s` : "being evicted";
    if (clock.textContent !== text) clock.textContent = text;
  }
}

async function copy(button) {
  // The clipboard's own API is missing on a plain HTTP host.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(button.dataset.copy);
  } else {
    const area = Object.assign(document.createElement("textarea"), { value: button.dataset.copy });
    button.after(area);
    area.select();
    document.execCommand("copy");
    area.remove();
    button.focus();
  }
  button.classList.add("slb-copied");
  setTimeout(() => button.classList.remove("slb-copied"), 1500);
}

function moveAmongPods(board, from, key) {
  const pods = [...board.querySelectorAll(".slb-pod")].filter(
    (pod) => !pod.closest("details:not([open])"),
  );
  const at = pods.indexOf(from);
  const to = {
    ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1,
    Home: 0, End: pods.length - 1,
  }[key];
  pods[to]?.focus();
  return to !== undefined;
}

// True if the key was ours.
function handleKey(board, { key, target }) {
  if (key === "Escape") {
    const close = board.querySelector("[data-do=dismiss]");
    close?.click();
    return Boolean(close);
  }
  if (key === "Enter" && target.matches(".slb-form input")) {
    const go = board.querySelector(".slb-go");
    go.focus(); // Leaving the field sends its value, ahead of the click.
    go.click();
    return true;
  }
  return target.matches(".slb-pod") && moveAmongPods(board, target, key);
}

function listenToKeys(el, signal) {
  const listener = (event) => {
    const board = el.closest(".slb-board");
    if (!board?.contains(event.target)) return;
    // Otherwise JupyterLab takes Enter and the arrows, and "d d" deletes the cell.
    const isJupyters = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter");
    board.toggleAttribute("data-lm-suppress-shortcuts", !isJupyters);
    if (isJupyters) return;
    if (handleKey(board, event)) event.preventDefault();
    if (event.key !== "Tab") event.stopPropagation();
  };
  window.addEventListener("keydown", listener, { capture: true, signal });
}

// ipywidgets marks the chosen verb with a class alone, which a screen reader cannot see.
function announceVerb(board) {
  for (const verb of board?.querySelectorAll(".slb-verbs button") ?? []) {
    verb.setAttribute("aria-pressed", verb.classList.contains("mod-active"));
  }
}

// The docked board's folds. They belong to the page, so they open even while the kernel is busy.
function unfold(board, name) {
  for (const button of board.querySelectorAll("[data-fold]")) {
    board.toggleAttribute(`data-shows-${button.dataset.fold}`, button.dataset.fold === name);
    button.setAttribute("aria-expanded", button.dataset.fold === name);
  }
}

// A slow step must not drag the page back to a board that its reader has left.
function reveal(board, part) {
  const { top, bottom } = board.getBoundingClientRect();
  if (bottom > 0 && top < window.innerHeight) part.scrollIntoView({ block: "nearest" });
}

async function render({ model, el }) {
  const feed = await model.widget_manager.get_model(model.get("feed_id"));
  const leaving = new AbortController();
  const board = () => el.closest(".slb-board");
  const isMap = model.get("_dom_classes").includes("slb-map-pane");
  let clockAhead = 0;
  const now = () => Date.now() / 1000 - clockAhead;

  function draw(isNews) {
    const template = document.createElement("template");
    template.innerHTML = feed.get("value");
    writeCountdowns(template.content, now());
    for (const time of template.content.querySelectorAll("[data-at]")) {
      time.textContent = timeOfDay.format(time.dataset.at * 1000);
    }
    const focused = el.contains(document.activeElement) ? document.activeElement : null;
    const revealed = el.querySelector("[data-reveal]");
    patchChildren(el, template.content);
    const news = el.querySelector("[data-reveal]");
    if (isNews && news && news !== revealed && board()) reveal(board(), news);
    if (focused && focused !== document.activeElement) {
      // A pod that has moved keeps the focus. If it has gone, the focus stays on the board.
      const same = keyOf(focused) && el.querySelector(`[data-key="${CSS.escape(keyOf(focused))}"]`);
      (same || board().querySelector(".slb-map-pane")).focus({ preventScroll: true });
    }
    const story = el.querySelector(".slb-explanation .slb-scroll");
    if (story && board()?.hasAttribute("data-wants-story")) {
      board().removeAttribute("data-wants-story");
      story.focus();
    }
  }

  el.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button?.dataset.copy) copy(button);
    const { do: verb, node, text, name, namespace, fold } = button?.dataset ?? {};
    if (fold) unfold(board(), button.ariaExpanded === "true" ? null : fold);
    if (!verb) return;
    if (verb === "pick") unfold(board(), "controls");
    if (verb === "dismiss") board().querySelector(".slb-pod[aria-expanded=true]")?.focus();
    // A click that came from the keyboard has no count.
    if (verb === "explain" && event.detail === 0) {
      if (button.ariaExpanded === "true") board().querySelector(".slb-explanation .slb-scroll")?.focus();
      else board().setAttribute("data-wants-story", "");
    }
    model.send({ do: verb, node, text, name, namespace });
  });
  const onToggle = ({ target }) => target.open && reveal(board(), target);
  el.addEventListener("toggle", onToggle, { capture: true });
  feed.on("change:value", () => draw(true), leaving);
  feed.on("msg:custom", (message) => (clockAhead = Date.now() / 1000 - message.now), leaving);
  leaving.signal.addEventListener("abort", () => feed.off(null, null, leaving));
  draw(false);
  model.send({ do: "hello" });
  if (!isMap) return () => leaving.abort();

  el.tabIndex = -1;
  listenToKeys(el, leaving.signal);
  const ticker = setInterval(() => {
    writeCountdowns(el, now());
    announceVerb(board());
  }, 250);
  return () => {
    clearInterval(ticker);
    leaving.abort();
  };
}

export default { render };
