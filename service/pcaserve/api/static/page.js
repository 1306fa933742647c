// Whatever comes from a file or from the server is set as text, never as markup. The report, which
// is markup, goes in a frame where no script runs.

const TTL_SECONDS = 3600;
const DEFAULT_VARIANCE = 0.9;
const EXAMPLE = { name: "wine.json", label: "cultivar" };

const element = (id) => document.getElementById(id);
const value = (id) => element(id).value.trim();
const address = (path) => new URL(path, document.baseURI).href;

let table = null; // { file, isExample }
let running = null; // the AbortController of the analysis under way

function query(options) {
  return new URLSearchParams(Object.entries(options).filter(([, given]) => given !== ""));
}

function requests() {
  const [label, missing] = [value("label"), value("missing")];
  const fit = query({
    n_components: value("n_components"),
    variance: value("n_components") ? "" : DEFAULT_VARIANCE,
    scaling: value("scaling"),
    missing,
    alpha: value("alpha"),
    label,
    exclude: value("exclude").split(",").map((name) => name.trim()).filter(Boolean).join(","),
    ttl: TTL_SECONDS,
    format: "csv",
  });
  const report = query({ missing: ["drop", "error"].includes(missing) ? missing : "model" });
  return { models: address("v1/models"), fit: `?${fit}`, report: `/report?${report}` };
}

// Browsers guess badly, and may call a CSV file Excel. Other formats show in their first bytes.
const mediaType = (file) => (/\.[ct]sv$/i.test(file.name) ? "text/csv" : null);

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curlLine({ file, isExample }, { models, fit, report }, hasKey) {
  const key = hasKey ? ' -H "Authorization: Bearer $PCASERVE_KEY"' : "";
  const type = mediaType(file) ? ` -H ${quoted(`Content-Type: ${mediaType(file)}`)}` : "";
  const curl = `curl -fsS${key}${type} --data-binary ${quoted(`@./${file.name}`)}`;
  return [
    ...(isExample ? [`curl -fsSO ${quoted(address(`static/${file.name}`))}`] : []),
    `model=$(${curl} -o scores.csv -w '%header{model-id}' ${quoted(models + fit)})`,
    `${curl} -o report.html ${quoted(`${models}/`)}"$model"${quoted(report)}`,
  ].join(" &&\n");
}

function showStage(text, share) {
  element("working").hidden = false;
  element("stage").textContent = text;
  if (share === undefined) element("progress").removeAttribute("value");
  else element("progress").value = share;
}

function showError(text) {
  element("error").textContent = text;
  element("error").hidden = false;
}

async function explain(request) {
  if (request.status === 401) return "This server needs a valid API key. Enter one above.";
  if (request.status === 415) return "This file isn't a table in any of the formats listed above.";
  const problem = await request.response.text().then(JSON.parse).catch(() => null);
  if (problem?.code === "no_residual") {
    return "Control limits need some components to be left out. Ask for fewer components.";
  }
  return problem?.detail ?? `The server answered ${request.status} and gave no reason.`;
}

// Unlike fetch, XMLHttpRequest tells how far an upload has come.
function post(url, file, key, stage, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.responseType = "blob";
    request.setRequestHeader("Content-Type", mediaType(file) ?? "application/octet-stream");
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    request.upload.onprogress = ({ loaded, total }) =>
      showStage(`${stage}: uploading, ${Math.round((100 * loaded) / total)}%`, loaded / total);
    request.upload.onload = () => showStage(`${stage}…`);
    request.onload = async () =>
      request.status < 300 ? resolve(request) : reject(new Error(await explain(request)));
    request.onerror = () =>
      reject(new Error("The upload failed. The server may be down, or the file too large or changed."));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    showStage(`${stage}…`);
    request.send(file);
  });
}

function offer(id, blob) {
  URL.revokeObjectURL(element(id).href);
  element(id).href = URL.createObjectURL(blob);
}

async function analyse() {
  running?.abort();
  const { signal } = (running = new AbortController());
  const [chosen, urls, key] = [table, requests(), value("key")];
  element("error").hidden = element("result").hidden = true;
  try {
    if (!chosen) throw new Error("Choose a file first, or try the example.");
    if (/[^ -~]/.test(key)) throw new Error("The API key has a character that no key can have.");
    const fit = await post(urls.models + urls.fit, chosen.file, key, "Fitting", signal);
    const model = `${urls.models}/${fit.getResponseHeader("Model-Id")}`;
    const report = await post(model + urls.report, chosen.file, key, "Drawing", signal);
    const markup = await report.response.text();
    signal.throwIfAborted();
    offer("scores", fit.response);
    offer("save", report.response);
    element("curl").textContent = curlLine(chosen, urls, Boolean(key));
    element("copy").textContent = "Copy the curl line";
    element("result").hidden = false;
    element("report").srcdoc = markup;
  } catch (error) {
    if (!signal.aborted) showError(error.message);
  }
  if (!signal.aborted) element("working").hidden = true;
}

function take(file, isExample = false) {
  if (!file) return;
  if (isExample) [element("label").value, element("exclude").value] = [EXAMPLE.label, ""];
  else if (table?.isExample && value("label") === EXAMPLE.label) element("label").value = "";
  table = { file, isExample };
  element("chosen").textContent = file.name;
  element("form").requestSubmit();
}

function fitFrame() {
  const page = element("report").contentDocument?.documentElement;
  if (page) element("report").style.height = `${page.offsetHeight + 2}px`;
}

element("form").onsubmit = (event) => {
  event.preventDefault();
  analyse();
};
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = ""; // so that the same file, once mended, can be chosen again
};
element("example").onclick = async () => {
  const reply = await fetch(`static/${EXAMPLE.name}`).catch(() => null);
  if (reply?.ok) take(new File([await reply.blob()], EXAMPLE.name), true);
  else showError("The example couldn't be loaded. The server may be down.");
};
element("copy").onclick = async () => {
  getSelection().selectAllChildren(element("curl"));
  // Over plain HTTP, only localhost has the clipboard API.
  const copied = await navigator.clipboard
    ?.writeText(element("curl").textContent)
    .then(() => true, () => false);
  element("copy").textContent = copied ? "Copied" : "Selected: now copy it";
};
element("report").onload = window.onresize = fitFrame;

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
