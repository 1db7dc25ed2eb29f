// How the pipeline is doing.

import { ago, element, find, note, number, setFigure, setList, setPlot } from "./page.js";
import { call } from "./server.js";

const RECENT_SECONDS = 15;

export function setHealth(text, tone) {
  Object.assign(find("#health"), { textContent: text, className: `pill ${tone}` });
}

export async function showPipeline() {
  const [status, activity] = await Promise.all([call("status"), call("dashboard/activity")]);
  const { ratings, articles } = status;
  const stored = `${number(ratings.users)} users · ${number(ratings.items)} items · ${number(articles.articles)} articles`;
  find("#route").textContent = `From ${status.source} to ${status.store} · ${stored}`;
  setHealth(...(ratings.writer ? ["Streaming", "good"] : ["No stream is running", "idle"]));
  showCharts(activity.pulses.ratings, status.lag);
  showRebuild(status.last_rebuild);
  setFigure("#rejects", number(status.rejects), "records", status.rejects ? "idle" : "");
  const reject = ({ reason, origin, time }) => [element("div", { title: reason }, element("span", { className: "name" }, reason), note(`${origin} · ${ago(time)}`))];
  setList("#rejects ol", activity.rejects.slice(0, 6), reject, "Every record was usable");
  if (status.problems.length) throw new Error(status.problems.join(" "));
}

function showCharts(pulses, lag) {
  const series = (value) => pulses.map((pulse) => [pulse.time, value(pulse)]).filter(([, each]) => each !== null);
  const current = (points) => points.findLast(([time]) => Date.now() / 1000 - time < RECENT_SECONDS)?.[1];
  const throughput = series((pulse) => pulse.events / Math.max(pulse.seconds, 1));
  const freshness = series((pulse) => pulse.freshness_seconds);
  setFigure("#throughput", number(current(throughput) ?? 0, 1), "ratings a second");
  setFigure("#lag", lag === null ? "?" : number(lag), "events waiting");
  setFigure("#freshness", current(freshness) === undefined ? "–" : `${number(current(freshness), 2)} s`, "from log to commit");
  setPlot("#throughput", throughput, (value) => `${number(value)}/s`);
  setPlot("#lag", series((pulse) => pulse.lag), number);
  setPlot("#freshness", freshness, (value) => `${number(value, 1)} s`);
}

function showRebuild(report) {
  if (!report) return setFigure("#rebuild", "–", "none yet");
  const verdict = report.drift ? [number(report.drift), report.check_only ? "differences" : "differences, repaired", "bad"]
    : report.differences.unpinned_rows ? ["Inconclusive", "", "idle"] : ["No drift", "", "good"];
  setFigure("#rebuild", ...verdict);
  const facts = { [report.check_only ? "Checked" : "Rebuilt"]: ago(report.time), Took: `${number(report.seconds, 1)} s`, Users: number(report.users), Pairs: number(report.pairs) };
  find("#rebuild dl").replaceChildren(...Object.entries(facts).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}
