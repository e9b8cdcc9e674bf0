// Step 3: searching, and the numbers of groups and their alternatives side by side.

import * as parts from "./parts.js";

const { ask, bar, button, card, counted, decimal, element, field, fill, heading, interval, percent, quiet } = parts;
const MOST_GROUPS_SHOWN = 12;
const MOST_MOVES_SHOWN = 4;

export async function searchStep(place, app) {
  const { study } = app.state;
  const progress = await ask("progress");
  const start = async (choice) => {
    await ask("start", choice);
    study.has_groups = true;
    await app.go("edit");
  };
  const [line, problems, results] = [parts.progressLine(), element("div"), element("div.results")];
  const form = searchForm(study, progress, async (request) => parts.followSearch(await ask("search", request), place, show));
  let shown = "";
  function show(progress) {
    line.show(progress);
    form.querySelector("button.primary").disabled = progress.running;
    fill(problems, progress.problems.map((problem) => element("p.notice", {}, problem)));
    if (shown === (shown = JSON.stringify(progress.results))) return;
    const highest = Math.max(...progress.results.map((result) => result.validated?.value ?? -Infinity));
    fill(results, progress.results.map((result) => resultCard(result, study, progress.results.length > 1 && highest, start)));
  }
  const byHand = element(
    "p.wrap",
    {},
    element("span.quiet", {}, "Or edit without a search, starting from"),
    study.existing_groups && button("your existing groups", () => start({ source: "existing" }), ".link"),
    button("the separate categories", () => start({ source: "separate" }), ".link"),
  );
  const lead = "Fewer groups often agree better but say less, so choose by meaning too. You can change any grouping in the next step.";
  fill(place, heading("Find groups that your raters agree on", lead), card("", form, line), problems, results, byHand);
  return () => parts.followSearch(progress, place, show);
}

function searchForm({ labels, existing_groups: existing }, { ks, scheme }, search) {
  const middle = existing || Math.round(Math.sqrt(labels.length));
  const lowest = Math.max(2, middle - 1);
  const [low, high] = ks ?? [lowest, Math.max(lowest, Math.min(labels.length - 1, lowest + 3))];
  const number = (value, name) => element("input", { type: "number", min: 2, max: labels.length, required: true, value, "aria-label": name });
  const [fewest, most] = [number(low, "Fewest groups"), number(high, "Most groups")];
  const choices = labels.map((label) => element("option", { value: label, selected: scheme.alone?.includes(label) }, label));
  const alone = element("select", { multiple: true, size: 6 }, choices);
  const isScale = element("input", { type: "checkbox", checked: Boolean(scheme.ordered) });
  const inOrder = scheme.ordered ?? labels.toSorted((one, other) => one - other || one.localeCompare(other, "en", { numeric: true }));
  const scale = element("textarea", { rows: 6, value: inOrder.join("\n"), disabled: !isScale.checked, "aria-label": "The scale" });
  isScale.onchange = () => (scale.disabled = !isScale.checked);
  const within = element("input", { type: "checkbox", checked: Boolean(scheme.within) });
  const onsubmit = (event) => {
    event.preventDefault();
    return search({
      fewest: fewest.valueAsNumber,
      most: most.valueAsNumber,
      alone: [...alone.selectedOptions].map((option) => option.value),
      ordered: isScale.checked ? scale.value.split("\n").filter((line) => line.trim()) : [],
      within: within.checked,
    });
  };
  const known = element(
    "details",
    { open: Object.keys(scheme).length > 0 },
    element("summary", {}, "Is there anything that must not be merged?"),
    element(
      "div.fields",
      {},
      field("Keep alone", alone, "Such as “other”. Each counts as a group. Hold Ctrl or ⌘ for several."),
      element("div.field", {}, element("label", {}, isScale, "The categories are an ordered scale"), scale, element("small", {}, "Put them in order. Only neighbours merge.")),
      existing && element("div.field", {}, element("label", {}, within, "Merge only within my existing groups")),
    ),
  );
  const submit = element("button.primary", { type: "submit" }, "Search");
  return element("form", { onsubmit }, element("p.wrap", {}, "Try from", fewest, "to", most, "groups", submit), known);
}

function resultCard(result, { leading }, highest, start) {
  const { k, validated, gain, groupings } = result;
  const list = element("div.preview");
  let chosen = 0;
  const choose = (index) => {
    chosen = index;
    fill(list, groupList(result.names, groupings[index]));
  };
  choose(0);
  const option = ({ value, moves }, index) => {
    const differences = moves.slice(0, MOST_MOVES_SHOWN).map(([label, group]) => `${label} to ${group}`).join("; ");
    const rest = moves.length > MOST_MOVES_SHOWN ? `; and ${moves.length - MOST_MOVES_SHOWN} more` : "";
    const radio = element("input", { type: "radio", name: `groups-${k}`, checked: !index, onchange: () => choose(index) });
    return element("label.alternative", {}, radio, element("span", {}, index ? differences + rest : "As found"), element("span.quiet", {}, decimal(value)));
  };
  const figure = validated
    ? [parts.figure(decimal(validated.value), `cross-validated ${leading}, ${interval(validated)}`)]
    : [parts.figure(decimal(groupings[0].value), `${leading} on the ratings that chose them`), quiet(result.stopped ? "Stopped before it was checked." : "It could not be checked on other ratings.")];
  return element(
    "section.card.result",
    {},
    element("h2", {}, counted(k, "group"), validated?.value === highest && element("span.tag", {}, "highest")),
    figure,
    gain && quiet(`Against your existing groups: ${parts.signed(gain.value)} (${interval(gain)})`),
    button(`Edit these ${k} groups`, () => start({ source: "found", k, alternative: chosen }), ".primary"),
    list,
    groupings.length > 1 && element("fieldset", {}, element("legend", {}, `Nearly as good, by ${leading} on these ratings`), groupings.map(option)),
  );
}

function groupList(names, { members, shares }) {
  const groups = members.slice(0, MOST_GROUPS_SHOWN).map((labels, group) =>
    element(
      "div",
      {},
      element("div.line", {}, element("b.clipped", {}, names[group]), bar(shares[group]), element("span.quiet", {}, percent(shares[group]))),
      element("p.members", { title: labels.join(", ") }, labels.join(" · ")),
    ),
  );
  return [groups, members.length > groups.length && quiet(`and ${counted(members.length - groups.length, "more group")}`)];
}
