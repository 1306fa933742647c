// Shell commands that do what the page did.

import { address, apiKey, mediaType } from "./server.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** All that they save goes into a new folder, so that no file is overwritten. */
export function curlLine(upload, fitQuery, viewQuery, hasRows) {
  const curl = apiKey() ? 'curl -fsS -H "Authorization: Bearer $PCASERVE_KEY"' : "curl -fsS";
  const post = `${curl} ${body(upload)}`;
  const ofModel = (path) => `${quoted(address("v1/models/"))}"$model"${quoted(path + viewQuery)}`;
  const steps = ["out=$(mktemp -d pca-XXXXXX)"];
  if (upload.isExample) {
    const { name } = upload.file;
    steps.push(`curl -fsS -o "$out/${name}" ${quoted(address(`static/${name}`))}`);
  }
  const fit = quoted(address(`v1/models${fitQuery}`));
  steps.push(`model=$(${post} -o "$out/model.json" -w '%header{model-id}' ${fit})`);
  if (hasRows) steps.push(`${post} -o "$out/scores.csv" ${ofModel("/plots/scores.csv")}`);
  steps.push(`${hasRows ? post : curl} -o "$out/report.html" ${ofModel("/report")}`);
  steps.push('echo "Saved in $out"');
  return steps.join(" &&\n");
}

function body({ file, samples, isExample }) {
  if (samples) {
    const table = isExample ? `-F "file=@$out/${file.name}"` : formPart("file", file);
    return `${table} ${formPart("labels", samples)}`;
  }
  if (isExample) return `--data-binary "@$out/${file.name}"`;
  const data = `--data-binary ${quoted(`@./${file.name}`)}`;
  return mediaType(file) ? `-H ${quoted(`Content-Type: ${mediaType(file)}`)} ${data}` : data;
}

// In a form, curl gives commas and semicolons a meaning, unless the name is in double quotes.
const formPart = (part, file) =>
  `-F ${quoted(`${part}=@"./${file.name.replace(/["\\]/g, "\\$&")}"`)}`;
