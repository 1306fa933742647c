// Posts with fetch. Arguments: a file, the habits, then pairs of URL and key.
import { createReadStream, readFileSync } from "node:fs";

const [file, habits, ...targets] = process.argv.slice(2);
for (let at = 0; at < targets.length; at += 2) {
  const headers = { authorization: targets[at + 1] };
  if (habits.includes("close")) headers.connection = "close";
  const body = habits.includes("chunked") ? createReadStream(file) : readFileSync(file);
  const reply = await fetch(targets[at], { method: "POST", headers, body, duplex: "half" });
  console.log(await reply.text());
}
