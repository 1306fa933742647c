// The page's flow. Any change starts the analysis anew, and stops the one under way.

import { Analysis } from "./analysis.js";
import { curlLine } from "./curl.js";
import { download, element, make } from "./dom.js";
import { loadPlotly } from "./library.js";
import { control } from "./options.js";
import { offerColours, showPreview } from "./preview.js";
import { problemParts } from "./remedies.js";
import { clearResults, markStale, plotWidth, showResults } from "./results.js";
import { forget } from "./roles.js";
import { Refusal } from "./server.js";

const EXAMPLE = "wine.json";
// Once one of these changes, the table has other columns.
const RESHAPING = ["sheet", "header", "delimiter", "encoding", "skip_rows", "transpose", "vector"];

let analysis = null;
let running = null; // the AbortController of the work under way
let isNewTable = true;

async function attempt(work) {
  running?.abort();
  running = new AbortController();
  const { signal } = running;
  element("error").hidden = true;
  try {
    await work(signal);
  } catch (error) {
    if (!signal.aborted) showError(error);
  }
  if (!signal.aborted) element("working").hidden = true;
}

function showError(error) {
  element("error").replaceChildren(...problemParts(error, analyse));
  element("error").hidden = false;
  element("error").scrollIntoView({ block: "nearest" });
  if (error instanceof Refusal && error.code === "unauthorized")
    element("key-field").hidden = false;
}

function analyse() {
  markStale();
  return attempt(async (signal) => {
    if (!element("form").reportValidity()) return;
    element("doubts").replaceChildren();
    if (control("matrix").value && !control("n_samples").value) {
      throw new Error(
        "Say how many cases are behind the matrix, under Steps, rotation and method.",
      );
    }
    const inspection = await analysis.inspect(signal);
    showPreview(inspection, analyse);
    offerColours(inspection, isNewTable);
    isNewTable = false;
    if (inspection.doubts.length) return showDoubts(inspection.doubts);

    const model = await analysis.fit(signal);
    const exploration = await analysis.explore(plotWidth(), signal);
    await loadPlotly();
    signal.throwIfAborted();
    const { upload, fitQuery, viewQuery } = analysis;
    element("curl").textContent = curlLine(upload, fitQuery, viewQuery, Boolean(exploration.rows));
    element("copy").textContent = "Copy the curl line";
    markStale(false);
    await showResults(model, exploration, (kind, format) =>
      save(`plots/${kind}.${format}`, `${kind}.${format}`),
    );
  });
}

function showDoubts(doubts) {
  const boxes = doubts.map((doubt) =>
    make("div", { className: "problem" }, ...problemParts(doubt, analyse)),
  );
  const note =
    "Nothing is fitted until you choose. Meanwhile, the preview assumes the first choice.";
  element("doubts").replaceChildren(...boxes, make("p", { className: "hint" }, note));
  element("doubts").scrollIntoView({ block: "nearest" });
}

/** It is named after the table, so that it can't be taken for the table itself. */
function save(path, ending) {
  const stem = analysis.upload.file.name.replace(/\.[^.]*$/, "");
  return attempt(async (signal) =>
    download(await analysis.file(path, signal), `${stem}-${ending}`),
  );
}

function forgetColumns() {
  forget();
  for (const name of ["label", "x", "y"]) control(name).replaceChildren();
  element("table").hidden = true;
  isNewTable = true;
}

function take(file, isExample = false) {
  if (!file) return;
  // What was settled about one file would misread the next.
  element("form").reset();
  control("sheet").length = 1;
  element("find").value = "";
  forgetColumns();
  clearResults();
  analysis = new Analysis({ file, isExample });
  element("chosen").textContent = file.name;
  element("form").hidden = false;
  document.body.classList.add("has-file");
  analyse();
}

function analyseAfresh() {
  analysis?.forgetReplies();
  if (analysis) analyse();
}

element("form").oninput = () => markStale();
element("form").onchange = ({ target }) => {
  if (target.id === "samples")
    analysis = new Analysis({ ...analysis.upload, samples: target.files[0] });
  if (RESHAPING.includes(target.name)) forgetColumns();
  analyse();
};
element("form").onsubmit = (event) => {
  event.preventDefault();
  analyseAfresh();
};
element("key").onchange = analyseAfresh;
element("cancel").onclick = () => {
  running.abort();
  element("working").hidden = true;
};

element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that the same file, once mended, can be chosen again
};
element("example").onclick = async () => {
  const reply = await fetch(`static/${EXAMPLE}`).catch(() => null);
  if (reply?.ok) take(new File([await reply.blob()], EXAMPLE), true);
  else showError(new Error("The example couldn't be loaded. The server may be down."));
};
document.ondragover = (event) => {
  event.preventDefault();
  element("drop").classList.add("over");
};
document.ondragleave = () => element("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  element("drop").classList.remove("over");
  take(event.dataTransfer.files[0]);
};

element("scores").onclick = () => save("plots/scores.csv", "scores.csv");
element("save").onclick = () => save("report", "report.html");
element("copy").onclick = async () => {
  getSelection().selectAllChildren(element("curl"));
  // Over plain HTTP, only localhost has the clipboard API.
  const writing = navigator.clipboard?.writeText(element("curl").textContent);
  const isCopied = await writing?.then(
    () => true,
    () => false,
  );
  element("copy").textContent = isCopied ? "Copied" : "Selected: now copy it";
};

loadPlotly().catch(() => {}); // it is tried again, and any failure told, when there is a plot
