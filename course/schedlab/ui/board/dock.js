// Keeps one panel to the right of JupyterLab's notebooks, and the newest working board in it.
// The sidecar extension makes the panel. The page asks for it, not a kernel, so that one panel
// serves every notebook and outlasts a kernel's restart.

const SIDECAR = {
  model_name: "SidecarModel",
  model_module: "@jupyter-widgets/jupyterlab-sidecar",
  model_module_version: "^1.1.0",
};
const NARROWEST_WINDOW = 820;
const ROOM_FOR_BOTH = 900;
const STOPPED =
  "The board has stopped. To bring it back, run an exercise's set-up cell, or the lab's first cell.";

const hasDock = () =>
  window.innerWidth >= NARROWEST_WINDOW &&
  Boolean(document.querySelector("#jp-main-dock-panel[data-mode=multiple-document]"));

// Not `comm_live`, which stays true when a widget is closed and when its kernel crashes.
const isLive = (board) => Boolean(board.comm) && !board.comm.jsServicesComm?.isDisposed;
const nextFrame = () => new Promise(requestAnimationFrame);
const element = (tag, className, textContent) =>
  Object.assign(document.createElement(tag), { className, textContent });

// A split gives each side half, and the lesson needs more than the board does.
async function narrow(panel) {
  const dock = panel.parent;
  if (dock.node.offsetWidth < ROOM_FOR_BOTH) {
    let shell = dock;
    while (shell.parent) shell = shell.parent;
    shell.collapseLeft();
    await nextFrame();
  }
  while (panel.isVisible && !panel.node.style.left) await nextFrame();
  const distance = (handle) => Math.abs(handle.offsetLeft - panel.node.offsetLeft);
  const [divider] = [...dock.handles()]
    .filter((handle) => handle.dataset.orientation === "horizontal" && handle.offsetHeight)
    .sort((one, other) => distance(one) - distance(other));
  const whole = dock.node.offsetWidth;
  const width = Math.min(whole / 2, Math.max(370, Math.min(620, whole * 0.4)));
  if (divider) dock.layout.moveHandle(divider, whole - width, 0);
}

async function newPanel(manager) {
  const id = `schedlab-${Math.random().toString(16).slice(2)}`;
  const state = { title: "Cluster", anchor: "split-right", outputs: [] };
  const sidecar = await manager.new_model({ ...SIDECAR, model_id: id }, state);
  const panel = (await Object.values(sidecar.views)[0])._outputView;
  panel.addClass("slb-dock");
  narrow(panel);
  return panel;
}

class Page {
  boards = [];
  panel = null;
  shown = null;
  work = Promise.resolve();

  constructor() {
    this.note = element("p", "slb-stopped", STOPPED);
    this.opener = element("button", "slb-opener", "Show the board");
    this.opener.hidden = true;
    this.opener.onclick = () => this.show();
    document.body.append(this.opener);
    // If the panel became JupyterLab's current tab, the next notebook would open on top of it.
    const keepFocus = (event) => event.target.closest?.(".slb-dock") && event.stopPropagation();
    window.addEventListener("focus", keepFocus, true);
    setInterval(() => this.inTurn(() => this.follow()), 400);
  }

  inTurn(job) {
    const done = this.work.then(job);
    this.work = done.catch(console.error);
    return done;
  }

  show() {
    return this.inTurn(async () => {
      const board = this.boards.findLast(isLive);
      if (!board) return;
      if (this.panel?.parent) this.panel.parent.selectWidget(this.panel);
      else {
        this.close();
        this.panel = await newPanel(board.widget_manager);
      }
      await this.follow();
    });
  }

  close() {
    this.shown?.remove();
    this.panel?.dispose();
    this.panel = this.shown = null;
  }

  async follow() {
    this.boards = this.boards.filter((board) => !board.widget_manager.context?.isDisposed);
    const board = this.boards.findLast(isLive);
    if (!this.boards.length || !this.panel?.parent) this.close();
    this.opener.hidden = !board || Boolean(this.panel?.isVisible) || !hasDock();
    if (!this.panel || (board && board === this.shown?.model)) return;
    this.shown?.remove();
    this.shown = null;
    if (!board) {
      if (!this.note.isConnected) this.panel.node.append(this.note);
      return;
    }
    this.note.remove();
    this.shown = await board.widget_manager.create_view(board);
    this.panel.layout.addWidget(this.shown.luminoWidget);
  }
}

async function dock(model) {
  const board = await model.widget_manager.get_model(model.get("board_id"));
  // After a reload, JupyterLab would drop a panel that came before it had restored its own.
  while (document.getElementById("jupyterlab-splash")) await nextFrame();
  if (!hasDock() || !isLive(board)) return false;
  const page = (window.schedlabPage ??= new Page());
  page.boards.push(board);
  try {
    await page.show();
    return true;
  } catch (error) {
    console.warn("The board stays in its cell, since the sidecar extension failed.", error);
    page.boards = page.boards.filter((other) => other !== board);
    return false;
  }
}

export default () => {
  let docking;
  return {
    // This runs even if the cell is far out of sight, or there is no cell.
    initialize({ model }) {
      announceOutputs(model.widget_manager.kernel);
      docking = dock(model);
      docking.then((isDocked) => model.send({ isDocked }));
    },
    async render({ el }) {
      if (!(await docking)) {
        el.classList.add("slb-undocked");
        return;
      }
      const button = element("button", "slb-opener", "Show the board");
      button.onclick = () => window.schedlabPage.show();
      el.classList.add("slb-docked");
      el.append(element("span", "", "The live board is beside this notebook."), button);
    },
  };
};
