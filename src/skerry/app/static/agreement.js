// Step 2: how well the raters agree as things stand, and what they mix up.

import * as parts from "./parts.js";

const { ask, bar, button, capital, card, counted, decimal, element, fill, heading, paragraph, percent, quiet, whole } = parts;

export async function agreementStep(place, app) {
  const { study } = app.state;
  const agreement = await ask("agreement");
  study.has_begun = true;
  const dialog = element("dialog", { "aria-label": "The items behind this cell" });
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  const open = (first, second) => showItems(dialog, study.labels, first, second, agreement.has_items);
  const { figure } = agreement;
  const title = figure.value === null ? "Agreement cannot be measured" : `Your raters show ${figure.band}`;
  const lead = `${agreement.title} is ${decimal(figure.value)} (${parts.interval(figure)}), where 1 is full agreement and 0 is chance. It rests on ${agreement.extent}${study.set_aside ? ", without those set aside" : ""}.`;
  fill(
    place,
    element("div.top", {}, heading(title, lead), button("Next: find groups", () => app.go("search"), ".primary")),
    agreement.raters.filter((rater) => rater.warning).slice(0, 3).map((rater) => oddRater(rater, agreement, app)),
    element(
      "div.columns.wide-left",
      {},
      heatMap(agreement, study.labels, open),
      element("div.stack", {}, confusions(agreement, study.labels, open), raters(agreement, app), categories(agreement, study)),
    ),
    dialog,
  );
}

const leaveOut = async (raters, app) => app.go("agreement", await ask("leave_out", { raters }));

function oddRater({ name, warning }, agreement, app) {
  const leave = button(`Leave ${name} out`, () => leaveOut([...agreement.left_out, name], app));
  return element("section.notice", {}, paragraph(warning), leave);
}

function heatMap({ mapped, matrix }, labels, open) {
  const most = Math.max(1, ...matrix.flatMap((counts, row) => counts.filter((_, column) => column !== row)));
  const cell = (row, column) => {
    const count = matrix[row][column];
    const [first, second] = [labels[mapped[row]], labels[mapped[column]]];
    const words = row === column ? `Both chose ${first}: ${counted(count, "pair")}` : `${first} and ${second}: ${counted(count, "pair")}`;
    const properties = { title: words, "aria-label": words, tabIndex: row === 0 && column === 1 ? 0 : -1 };
    const made = element("button", { ...properties, onclick: () => open(mapped[row], mapped[column]) }, mapped.length <= 14 && count && whole(count));
    const depth = (count / most) ** 0.7;
    made.className = row === column ? "same" : depth > 0.55 ? "dark" : "";
    made.style.setProperty("--depth", `${Math.round(100 * Math.min(depth, 1))}%`);
    return made;
  };
  const name = (kind, category) => element(`span.${kind}`, { title: labels[category] }, labels[category]);
  const rows = mapped.map((category, row) => [name("side", category), mapped.map((_, column) => cell(row, column))]);
  const grid = element("div.heat", { role: "group", "aria-label": "Heat map" }, element("span"), mapped.map((category) => name("above", category)), rows);
  grid.style.setProperty("--size", mapped.length);
  grid.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -mapped.length, ArrowDown: mapped.length }[event.key];
    if (!step) return;
    event.preventDefault();
    const cells = [...grid.querySelectorAll("button")];
    cells[cells.indexOf(event.target) + step]?.focus();
  };
  const part = mapped.length < labels.length ? ` Shown are the ${mapped.length} categories that are mixed up most.` : "";
  return card("What gets mixed up", quiet(`The darker a cell, the more often two raters gave one item these two labels. On the diagonal they agreed. Click a cell to read those items.${part}`), grid);
}

function confusions(agreement, labels, open) {
  const rows = agreement.confusions.map(([first, second, count]) => [
    button(`${labels[first]} and ${labels[second]}`, () => open(first, second), ".link"),
    whole(count),
  ]);
  return card("The commonest mix-ups", rows.length ? parts.table(["Categories", "Pairs"], rows) : quiet("Your raters never differ."));
}

function raters({ raters, rater_count: count, left_out: leftOut }, app) {
  const rows = raters.map(({ name, items, kappa }) => {
    const leave = button("Leave out", () => leaveOut([...leftOut, name], app), ".link");
    leave.setAttribute("aria-label", `Leave out ${name}`);
    return [element("span.clipped", { title: name }, name), whole(items), [bar(kappa), decimal(kappa)], count > 2 && leave];
  });
  const back = leftOut.map((name) => button(`Bring ${name} back`, () => leaveOut(leftOut.filter((other) => other !== name), app), ".link"));
  return (
    (count > 2 || leftOut.length) &&
    card(
      "Each rater with the others",
      element("div.scroll", {}, parts.table(["Rater", "Items", "Kappa", ""], rows)),
      count > raters.length && quiet(`These are the ${raters.length} weakest of ${whole(count)}.`),
      back.length && element("p.wrap", {}, element("span.quiet", {}, `Left out: ${leftOut.join(", ")}.`), back),
    )
  );
}

function categories(agreement, { labels, leading }) {
  const rows = agreement.categories
    .map((figures, category) => ({ ...figures, label: labels[category] }))
    .sort((one, other) => (one.beyond_chance ?? 2) - (other.beyond_chance ?? 2))
    .map(({ label, share, beyond_chance: value }) => [element("span.clipped", { title: label }, label), percent(share), [bar(value), decimal(value)]]);
  return card("Each category, the weakest first", element("div.scroll", {}, parts.table(["Category", "Share", capital(leading)], rows)));
}

async function showItems(dialog, labels, first, second, hasItems) {
  const { count, items } = await ask("items", { first, second });
  const title = first === second ? `Both chose ${labels[first]}` : `${labels[first]} and ${labels[second]}`;
  const extent = count > items.length ? `${counted(count, "item")}, of which the clearest are shown.` : `${counted(count, "item")}.`;
  fill(
    dialog,
    element(
      "div",
      {},
      element("div.top", {}, element("h2", {}, title), button("Close", () => dialog.close())),
      quiet(hasItems ? extent : "Your file holds only counts of pairs, so there are no items to show."),
      items.map((item) => parts.itemCard(item, [labels[first], labels[second]])),
    ),
  );
  dialog.showModal();
}
