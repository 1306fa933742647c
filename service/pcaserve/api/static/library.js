// Plotly, which is large, and so is fetched while the user chooses a file.

import { make } from "./dom.js";

let loading = null;

export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = make("script", { src: "static/plotly.min.js", onload: resolve });
    script.onerror = () => {
      loading = null;
      reject(new Error("The charting library couldn't be loaded. The server may be down."));
    };
    document.head.append(script);
  });
  return loading;
}
