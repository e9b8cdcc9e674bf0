// Step 5: the codebook, the recoded ratings, the report, and the command that repeats them.

import { heldOut } from "./edit.js";
import * as parts from "./parts.js";

const { ask, button, card, counted, element, fill, heading, quiet } = parts;

export async function finishStep(place, app) {
  const { study } = app.state;
  const { board, command, methods, leaks } = await ask("finish");
  const look = async () => {
    await ask("look");
    await app.go("finish");
  };
  const save = (words, name) =>
    button(words, async () => {
      await parts.download(name);
      if (!methods && name === "report.html") await app.go("finish");
    });
  const file = (title, words, ...buttons) => card(title, quiet(words), element("p.wrap", {}, buttons));
  const groups = board.groups.filter((group) => group.members.length).length;
  const edited = parts.figure(parts.decimal(board.value), `${study.leading} on the ratings you edited, so it runs high`);
  const reportWords = methods ? "" : " It holds the held-out figure, so it counts as a look.";
  const waiting = "It is written once you have seen the held-out figure for these groups. Look when you have finished editing.";
  const lead = leaks.length
    ? `Even the held-out figure may be too high. ${leaks.join(" ")}`
    : "The held-out figure is the one to report: those ratings had no part in choosing the groups.";
  fill(
    place,
    heading(`Your codebook has ${counted(study.labels.length, "category", "categories")} in ${counted(groups, "group")}`, study.set_aside ? lead : ""),
    element("section.card.toolbar", {}, heldOut(board, study, look), edited),
    element(
      "div.three",
      {},
      file("The codebook", "Each category with the name of its group.", save("Codebook for Excel", "codebook.xlsx"), save("As CSV", "codebook.csv")),
      file("The recoded ratings", "Your table, with groups in place of categories.", save("Ratings for Excel", "recoded.xlsx"), save("As CSV", "recoded.csv")),
      file("The report", `All the figures and charts, on one page.${reportWords}`, save("Report", "report.html")),
    ),
    card("Methods, to paste into a paper", methods ? copyable("p.methods", methods) : quiet(waiting)),
    card("To repeat this", quiet("In a folder with your ratings and the codebook for Excel, this command gives the figures on all the ratings again."), copyable("pre", command)),
  );
}

function copyable(description, words) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(words);
    copy.textContent = "Copied";
  });
  return [element(description, {}, words), copy];
}
