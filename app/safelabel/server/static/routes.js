import { Heading, Loaded } from "./components/layout.js";
import { get, versionPath } from "./core/api.js";
import { useLoad } from "./core/hooks.js";
import { html } from "./core/html.js";
import { HOME_TRAIL } from "./core/links.js";
import { ReviewQueue } from "./review/queue.js";
import { RowScreen } from "./review/row.js";
import { SignIn } from "./sign-in.js";
import { datasetView } from "./views/dataset.js";
import { jobView } from "./views/job.js";
import { methodComparisonView } from "./views/method-comparison.js";
import { modelView } from "./views/model.js";
import { mounted } from "./views/mounted.js";
import { overview } from "./views/overview.js";

const named = (group) => `(?<${group}>[\\w.-]+)`;
const VERSION = `models/${named("model")}/${named("version")}`;

const withVersion = (Screen) => (props) => {
  const version = useLoad(() => get(versionPath(props)), []);
  return html`<${Loaded} from=${version}>${(data) => html`<${Screen} ...${props} version=${data} />`}<//>`;
};

const SCREENS = [
  ["(jobs)?", mounted((signal) => overview(signal))],
  ["key", SignIn],
  [`datasets/${named("name")}`, mounted((signal, { name }) => datasetView(signal, name))],
  [`jobs/${named("id")}`, mounted((signal, { id }) => jobView(signal, id))],
  [`comparisons/${named("id")}`, mounted((signal, { id }) => methodComparisonView(signal, id))],
  [VERSION, mounted((signal, { model, version }) => modelView(signal, model, version))],
  [`${VERSION}/(?<kind>review|label|spot-check)`, withVersion(ReviewQueue)],
  [`${VERSION}/rows/(?<id>.+)`, withVersion(RowScreen)],
];

const NotFound = () => html`<${Heading} title="There is no such page" trail=${HOME_TRAIL} />`;

export function screenAt(path) {
  for (const [pattern, Screen] of SCREENS) {
    const match = path.match(`^${pattern}$`);
    if (!match) continue;
    const parts = Object.entries(match.groups ?? {});
    const props = Object.fromEntries(parts.map(([name, part]) => [name, decodeURIComponent(part)]));
    return { Screen, key: path, props };
  }
  return { Screen: NotFound };
}
