// Reads [{panel, results}], and prints each table as Grafana would show it.
const { JSDOM } = require("jsdom");
const { window } = new JSDOM("", { url: "http://grafana.invalid" });
Object.assign(globalThis, { window, document: window.document });
const grafana = require("@grafana/data");
const { lastValueFrom } = require("rxjs");

grafana.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(grafana.standardTransformers))].map((each) => ({
    id: each.id,
    name: each.id,
    transformation: () => Promise.resolve(each),
  }))
);
// Grafana itself, and not the library, lists the options that a panel may set.
const options = ["unit", "decimals", "min", "noValue", "mappings", "thresholds", "links"];
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  options.map((id) => ({ id, path: id, name: id, process: (value) => value, shouldApply: () => true }))
);

// What the Prometheus data source makes of an instant query in the table format.
function frameOf(refId, rows, isAlone) {
  const labels = [...new Set(rows.flatMap((row) => Object.keys(row.metric).sort()))];
  const fields = [
    { name: "Time", type: "time", values: rows.map((row) => row.value[0] * 1000) },
    ...labels.map((name) => ({ name, type: "string", values: rows.map((row) => row.metric[name] ?? "") })),
    { name: isAlone ? "Value" : `Value #${refId}`, type: "number", values: rows.map((row) => Number(row.value[1])) },
  ];
  return grafana.createDataFrame({ refId, fields });
}

async function table({ panel, results }) {
  const frames = panel.targets.map((each, index) => frameOf(each.refId, results[index], results.length === 1));
  panel.transformations.forEach((each) => grafana.standardTransformersRegistry.get(each.id)); // or it is skipped
  const data = await lastValueFrom(grafana.transformDataFrame(panel.transformations, frames));
  const theme = grafana.createTheme();
  const shown = grafana.applyFieldOverrides({
    data,
    fieldConfig: { overrides: [], ...panel.fieldConfig },
    fieldConfigRegistry,
    theme,
    replaceVariables: (text) => text,
  });
  return shown.map((frame) => ({
    columns: frame.fields.map((field) => grafana.getFieldDisplayName(field, frame)),
    rows: Array.from({ length: frame.length }, (_, row) =>
      frame.fields.map((field) => grafana.formattedValueToString(field.display(field.values[row])))
    ),
    linked: frame.fields.filter((field) => field.config.links).map((field) => grafana.getFieldDisplayName(field, frame)),
  }));
}

const tables = JSON.parse(require("fs").readFileSync(0, "utf8"));
Promise.all(tables.map(table)).then((all) => console.log(JSON.stringify(all)));
