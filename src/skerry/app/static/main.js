// The five steps, and which of them is shown. All that must last is kept by the server.

import { agreementStep } from "./agreement.js";
import { editStep } from "./edit.js";
import { finishStep } from "./finish.js";
import { Refusal, ask, element, fill, report, showProblem, upload } from "./parts.js";
import { readStep } from "./read.js";
import { searchStep } from "./search.js";

const STEPS = {
  read: { title: "Read", show: readStep, isOpen: () => true },
  agreement: { title: "Agreement", show: agreementStep, isOpen: (state) => state.study },
  search: { title: "Search", show: searchStep, isOpen: (state) => state.study?.has_begun },
  edit: { title: "Edit", show: editStep, isOpen: (state) => state.study?.has_groups },
  finish: { title: "Finish", show: finishStep, isOpen: (state) => state.study?.has_groups },
};

const app = {
  state: null,
  step: "",

  // Show a step, with a new state from the server if there is one.
  async go(name, state = app.state) {
    app.state = state;
    const isSame = name === app.step;
    app.step = name = STEPS[name]?.isOpen(state) ? name : "read";
    const place = element(`div.step.${name}`);
    const whenShown = await STEPS[name].show(place, app);
    if (app.step !== name) return;
    showProblem("");
    fill(document.getElementById("main"), place);
    showSteps();
    if (location.hash !== `#${name}`) history.pushState(null, "", `#${name}`);
    if (!isSame) {
      window.scrollTo(0, 0);
      place.querySelector("h1").focus({ preventScroll: true });
    }
    await whenShown?.();
  },
};

function showSteps() {
  const steps = Object.entries(STEPS).map(([name, { title, isOpen }], index) => {
    const properties = { disabled: !isOpen(app.state), onclick: () => app.go(name) };
    if (name === app.step) properties["aria-current"] = "step";
    return element("button", properties, element("i", { "aria-hidden": true }, String(index + 1)), title);
  });
  fill(document.getElementById("steps"), steps);
  const path = app.state.saved_in;
  const saved = document.getElementById("saved");
  saved.textContent = path ? `Saved in ${path.split(/[\\/]/).pop()}` : "";
  saved.title = path ?? "";
}

window.addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) event.preventDefault();
  report(event.reason);
});
window.addEventListener("popstate", () => app.go(location.hash.slice(1)));

// A file may be dropped anywhere in the first step. Elsewhere the browser must not leave the page for it.
const hasFiles = (event) => event.dataTransfer.types.includes("Files");
window.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
window.addEventListener("drop", async (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  const role = event.target.closest?.(".codebook") ? "codebook" : "files";
  if (app.step === "read") await app.go("read", await upload(role, event.dataTransfer.files));
});

ask("state").then((state) => app.go(location.hash.slice(1) || (state.study?.has_groups ? "edit" : "read"), state));
