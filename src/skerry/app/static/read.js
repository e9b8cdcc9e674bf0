// Step 1: the files, how they were read, and any question about them.

import * as parts from "./parts.js";

const { ask, button, capital, card, counted, element, field, figure, fill, heading, paragraph, quiet, select, whole } = parts;

const ROLES = {
  "": "Not read",
  columns: "A rater's label",
  categories: "A category's ticks or counts",
  item_columns: "One item's labels",
  item: "Names the item",
  rater: "Names the rater",
  count: "Counts the row",
};
const SPLITS = {
  auto: "Tell from the file",
  "": "No: each cell is one label",
  ";": "Yes, between semicolons",
  ",": "Yes, between commas",
  "|": "Yes, between bars",
  "/": "Yes, between slashes",
  "+": "Yes, between plus signs",
  " ": "Yes, between spaces",
  newline: "Yes, on separate lines",
};
const UNITS = { clusters: "patients or other clusters", items: "items", pairs: "pairs" };

export function readStep(place, app) {
  const { state } = app;
  const change = async (request) => app.go("read", await request);
  if (!state.files.length) {
    fill(
      place,
      heading("From ratings to a codebook", "See what your raters mix up, and merge those categories into groups that they agree on."),
      dropZone(change),
      otherWorks(state, change),
    );
    return;
  }
  const title = state.study ? "This is how your ratings were read" : "skerry needs your help to read this";
  const onward = state.study && button("Looks right: see the agreement", () => app.go("agreement"), ".primary");
  fill(
    place,
    element("div.top", {}, heading(title, state.files.join(", ")), onward),
    element(
      "div.columns",
      {},
      element("div.stack", {}, state.study ? summary(state) : question(state, change), codebook(state, change)),
      element("div.stack", {}, columns(state, change), anotherFile(state, change)),
    ),
  );
}

function fileButton(words, role, change, kind = "") {
  const onchange = () => change(parts.upload(role, input.files));
  const input = element("input", { type: "file", multiple: role === "files", hidden: true, name: role, onchange });
  return [button(words, () => input.click(), kind), input];
}

function dropZone(change) {
  return element(
    "section.card.drop",
    {},
    element("h2", {}, "Drop your ratings here"),
    quiet("Excel, CSV, JSON, SPSS, Stata or Label Studio, laid out as you have them. With a file for each coder, drop them all at once."),
    fileButton("Choose files", "files", change, ".primary"),
    quiet("They never leave this computer."),
  );
}

function otherWorks(state, change) {
  const buttons = state.other_works.map((name) => button(name, () => change(ask("open_work", { name })), ".link"));
  return buttons.length && element("p.wrap", {}, element("span.quiet", {}, "Go on with earlier work:"), buttons);
}

function anotherFile(state, change) {
  const choose = fileButton("Choose other ratings", "files", change, ".link");
  const kept = state.study?.has_begun && element("span.quiet", {}, "This work stays saved.");
  return element("div", {}, element("p.wrap", {}, choose, kept), otherWorks(state, change));
}

function summary({ study, layout }) {
  const figures = [
    study.items && figure(whole(study.items), "items"),
    study.raters && figure(whole(study.raters), "raters"),
    figure(whole(study.labels.length), "categories"),
    figure(whole(study.pairs), "pairs of labels"),
  ];
  const shown = study.labels.slice(0, 40).map((label) => element("span.given", {}, label));
  const rest = study.labels.length - shown.length;
  const aside = study.set_aside
    ? `A random quarter of the ${UNITS[study.set_aside.unit]} is set aside. You will not see it while you work, so it can test your groups at the end.`
    : "There are too few ratings to set any aside for a final test.";
  return card(
    "",
    element("div.figures", {}, figures),
    paragraph(layout),
    study.sample && [element("h2", {}, "One item, as it was read"), parts.itemCard(study.sample)],
    element("h2", {}, "The categories"),
    element("div.wrap", {}, shown, rest && quiet(`and ${whole(rest)} more`)),
    element("ul.quiet", {}, [...study.notes, aside].map((note) => element("li", {}, note))),
  );
}

function question(state, change) {
  const { cause, choices, failures } = state.question;
  const answer = ({ condition, outcome, options }) => {
    const words = [element("b", {}, capital(condition)), outcome && element("span.quiet", {}, outcome)];
    return button(words, () => change(ask("options", { options: { ...state.options, ...options } })), ".choice");
  };
  return element(
    "section.card.question",
    {},
    paragraph(cause),
    choices.length && element("h2", {}, "Which is true of your file?"),
    choices.map(answer),
    failures.map((failure) => quiet(failure)),
    state.columns.length && quiet(`${choices.length ? "Or give" : "You can give"} each column its role yourself.`),
  );
}

function codebook(state, change) {
  if (state.codebook.length) {
    const groups = state.study?.existing_groups ? `, with ${counted(state.study.existing_groups, "group")}` : "";
    const remove = button("Remove", () => change(parts.upload("codebook", [])), ".link");
    return element("section.card.codebook", {}, element("h2", {}, "Your existing groups"), element("p.wrap", {}, state.codebook[0] + groups, remove));
  }
  return (
    state.study &&
    element(
      "section.card.codebook",
      {},
      element("h2", {}, "Do you have groups already?"),
      quiet("To compare with them, add a table with the columns category and group. This is optional."),
      fileButton("Add existing groups", "codebook", change),
    )
  );
}

function columns(state, change) {
  const apply = button("Read with these roles", () => change(ask("roles", { roles: chosenRoles() })), ".primary");
  apply.hidden = true;
  const selects = state.columns.map(({ name, role }) =>
    select(ROLES, role, { "aria-label": `Role of ${name}`, onchange: () => (apply.hidden = false) }),
  );
  const chosenRoles = () =>
    Object.fromEntries(state.columns.map(({ place }, index) => [place, selects[index].value]).filter(([, role]) => role));
  const rows = state.columns.map(({ name, examples }, index) => [
    [element("b.clipped", { title: name }, name), element("span.quiet.clipped", {}, examples.join(" · "))],
    selects[index],
  ]);
  const reset = Object.keys(state.options).length && button("Forget my answers", () => change(ask("options", { options: {} })), ".link");
  return card(
    rows.length ? "The columns" : "",
    rows.length && element("div.scroll.roles", {}, parts.table(["Column, and its first cells", "Role"], rows)),
    element("p.wrap", {}, apply, reset),
    moreOptions(state.options, change),
  );
}

function moreOptions(options, change) {
  const lines = (name) => element("textarea", { rows: 2, value: [options[name] ?? []].flat().join("\n") });
  const [missing, sheet] = [lines("missing"), lines("sheet")];
  const split = select(SPLITS, options.split ?? "auto");
  const encoding = element("input", { value: options.encoding ?? "", placeholder: "such as cp1251" });
  const apply = () => {
    const listed = (area) => area.value.split("\n").map((line) => line.trim()).filter(Boolean);
    const noneMissing = options.missing?.length === 0 ? "" : undefined;
    const changed = {
      missing: listed(missing).length ? listed(missing) : noneMissing,
      sheet: listed(sheet).length ? listed(sheet) : undefined,
      split: split.value === "auto" ? undefined : split.value,
      encoding: encoding.value.trim() || undefined,
    };
    return change(ask("options", { options: { ...options, ...changed } }));
  };
  return element(
    "details",
    {},
    element("summary", {}, "More options"),
    element(
      "div.fields",
      {},
      field("Labels that mean not rated", missing, "One on each line"),
      field("Sheet", sheet, "Several, if each is one coder's"),
      field("Several labels in a cell", split),
      field("Encoding", encoding, "Only if letters look wrong"),
    ),
    button("Read again", apply),
  );
}
