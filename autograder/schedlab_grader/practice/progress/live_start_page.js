// Puts the kernel's Markdown in the start page's table. The file itself is left alone: if it
// changed under an open page, JupyterLab would ask which of the two to keep.

async function follow(model) {
  const feed = await model.widget_manager.get_model(model.get("feed_id"));
  const context = model.widget_manager.context;
  if (!context) return;
  await context.ready;

  function draw() {
    const notebook = context.model;
    const table = [...notebook.cells].find((cell) => cell.id === "labs")?.sharedModel;
    if (!table || table.getSource() === feed.get("value")) return;
    const wasDirty = notebook.dirty;
    table.setSource(feed.get("value"));
    notebook.dirty = wasDirty;
  }

  feed.on("change:value", draw);
  draw();
  model.send({});
}

export default { initialize: ({ model }) => void follow(model) };
