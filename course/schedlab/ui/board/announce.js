// Tells a screen reader the parts of a cell's value that are marked `data-announce`.
// A live region has to be in the page before its text is, so it cannot be in the output itself.
// This listens to the kernel and not the page, which also draws saved outputs.

// A region that is emptied and filled at once has not changed, if the text is the same.
const SILENCE_MS = 150;

function announceOutputs(kernel) {
  const announcer = (window.schedlabAnnouncer ??= newAnnouncer());
  // A signal ignores a listener that it has already.
  kernel?.iopubMessage.connect(announcer);
}

function newAnnouncer() {
  const region = Object.assign(document.createElement("div"), { className: "slb-announcer" });
  region.setAttribute("role", "status");
  document.body.append(region);
  let timer;
  return (kernel, { content }) => {
    const html = content.data?.["text/html"];
    if (!html?.includes("data-announce")) return;
    const output = new DOMParser().parseFromString(html, "text/html");
    const parts = [...output.querySelectorAll("[data-announce]")];
    region.textContent = "";
    clearTimeout(timer);
    const text = parts.map((part) => part.textContent.trim()).join("\n");
    timer = setTimeout(() => (region.textContent = text), SILENCE_MS);
  };
}
