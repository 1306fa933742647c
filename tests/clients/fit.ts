import createClient from "openapi-fetch";
import type { paths } from "./api.js";

declare const process: { argv: string[] };

const client = createClient<paths, "application/json" | "application/problem+json">({ baseUrl: process.argv[2] });
const fit = await client.POST("/v1/models", {
  params: { query: { scaling: "none" } },
  body: { data: [[6, 8], [-6, -8], [-4, 3], [4, -3]], n_components: 1 },
});
if (!fit.data?.id) throw new Error(fit.error?.detail);

const projected = await client.POST("/v1/models/{id}/transform", {
  params: { path: { id: fit.data.id } },
  body: { data: [[3, 4]] },
});
const scores: number[][] | undefined = projected.data?.scores;
console.log(JSON.stringify(scores));
