// Step 4: moving, pinning and naming. The cards are updated in place, so that a move is quick and keeps the focus.

import * as parts from "./parts.js";

const { ask, button, capital, counted, decimal, element, fill, heading, percent, signed } = parts;
const HINT = "Drag a category to another group, or click it to see what each move would do. Keys: arrows choose, Enter picks up and puts down, P pins.";
const PREVIEW_WAIT = 100; // milliseconds

export async function editStep(place, app) {
  const editor = new Editor(place, app);
  editor.show(await ask("board"));
  const progress = await ask("progress");
  return () => progress.running && editor.follow(progress);
}

export function heldOut(board, { set_aside: aside, leading }, look) {
  if (!aside) return parts.quiet("There are too few ratings to hold any out.");
  if (board.look) {
    const { figure, gain } = board.look;
    const against = gain ? `; ${signed(gain.value)} against your existing groups (${parts.interval(gain)})` : "";
    return parts.figure(decimal(figure.value), `held-out ${leading}, ${parts.interval(figure)}${against}`);
  }
  const earlier = board.looks ? `You have looked ${counted(board.looks, "time")}. ` : "";
  return element("div.figure", {}, button(`Show held-out ${leading}`, look), element("span", {}, `${earlier}Your methods paragraph tells of each look.`));
}

class Editor {
  constructor(place, app) {
    this.place = place;
    this.study = app.state.study;
    this.cards = [];
    this.picked = null;
    this.queue = Promise.resolve();
    this.chips = this.study.labels.map((label, category) => this.makeChip(label, category));
    this.live = parts.figure("–", `${this.study.leading} on the ratings you are editing, so it runs high. Ungrouped: `);
    this.ungrouped = this.live.lastChild.appendChild(new Text());
    this.held = element("div");
    this.undo = button("Undo", () => this.edit({ action: "undo" }));
    this.redo = button("Redo", () => this.edit({ action: "redo" }));
    this.again = button("Search again around pins", async () => this.follow(await ask("search_around_pins")));
    this.progress = parts.progressLine();
    this.grid = element("div.groups");
    this.status = element("div.status");
    const tools = element("div.wrap", {}, this.undo, this.redo, button("Add a group", () => this.edit({ action: "add" })), this.again);
    fill(
      place,
      element("div.top", {}, heading("Shape the groups by meaning", HINT), button("Next: finish", () => app.go("finish"), ".primary")),
      element("section.card.toolbar", {}, this.live, this.held, tools),
      this.progress,
      this.grid,
      this.status,
    );
    document.onkeydown = (event) => place.isConnected && this.onKey(event);
    // A name that is still being typed is saved when the tab closes.
    window.onpagehide = () => place.isConnected && this.cards.find((card) => card.parts.name.value !== card.name)?.parts.name.onchange();
  }

  makeChip(label, category) {
    const chip = element("button.chip", { type: "button", draggable: true, tabIndex: -1 }, element("span", {}, label), element("small"));
    chip.category = category;
    chip.onclick = () => this.pick(this.picked === category ? null : category);
    chip.ondragstart = (event) => {
      event.dataTransfer.setData("text/plain", label);
      this.pick(category);
    };
    chip.ondragend = () => this.picked === category && this.pick(null);
    return chip;
  }

  makeCard(group) {
    const name = element("input.name", { "aria-label": "Name of the group", maxLength: 120, title: "Click to rename" });
    name.onchange = () => this.edit({ action: "rename", group, name: name.value });
    const move = button("", () => this.move(group), ".move");
    const remove = button("Remove this empty group", () => this.edit({ action: "remove", group }), ".link");
    move.disabled = true;
    const [figures, members] = [element("div.line"), element("div.wrap.members")];
    const card = element("section.card.group", {}, name, element("div.slot", {}, move, figures), members, remove);
    card.ondragover = (event) => {
      if (this.picked === null) return;
      event.preventDefault();
      card.classList.add("over");
    };
    card.ondragleave = () => card.classList.remove("over");
    card.ondrop = (event) => {
      event.preventDefault();
      card.classList.remove("over");
      return this.move(group);
    };
    return Object.assign(card, { parts: { name, figures, members, remove, move } });
  }

  show(board) {
    this.board = board;
    while (this.cards.length > board.groups.length) this.cards.pop().remove();
    while (this.cards.length < board.groups.length) this.cards.push(this.grid.appendChild(this.makeCard(this.cards.length)));
    const pinned = new Set(board.pinned);
    board.groups.forEach((group, index) => this.showGroup(this.cards[index], group, pinned));
    parts.setText(this.live.firstChild.firstChild, decimal(board.value));
    parts.setText(this.ungrouped, decimal(board.ungrouped));
    const looks = JSON.stringify([board.look, board.looks]);
    if (looks !== this.held.key) fill(this.held, heldOut(board, this.study, async () => this.show(await ask("look")))).key = looks;
    for (const [control, what] of [[this.undo, board.undo], [this.redo, board.redo]]) {
      Object.assign(control, { disabled: !what, title: what && `${control.textContent}: ${what}` });
    }
    this.showPicked();
  }

  showGroup(card, group, pinned) {
    const { name, figures, members, remove } = card.parts;
    if (card.name !== group.name) name.value = card.name = group.name;
    const key = JSON.stringify([group.name, percent(group.share), decimal(group.value), group.members, group.members.filter((category) => pinned.has(category))]);
    if (key === card.key) return;
    card.key = key;
    card.setAttribute("aria-label", group.name);
    fill(figures, parts.bar(group.share), element("span.quiet", {}, `${percent(group.share)} of ratings · ${this.study.leading} ${decimal(group.value)}`));
    group.members.forEach((category, index) => {
      const chip = this.chips[category];
      const note = pinned.has(category) ? "pinned" : percent(this.board.category_shares[category]);
      chip.tabIndex = index ? -1 : 0;
      chip.classList.toggle("pinned", pinned.has(category));
      parts.setText(chip.lastChild, note);
    });
    parts.arrange(members, group.members.map((category) => this.chips[category]));
    remove.hidden = group.members.length > 0;
  }

  home(category) {
    return this.board.groups.findIndex((group) => group.members.includes(category));
  }

  async pick(category) {
    this.picked = category;
    this.preview = null;
    if (category === null) return this.showPicked();
    // A quick preview is drawn together with the pick, which spares redrawing every card twice.
    clearTimeout(this.pickTimer);
    this.pickTimer = setTimeout(() => this.showPicked(), PREVIEW_WAIT);
    await this.queue;
    const preview = await ask("preview", { category });
    if (this.picked !== category) return;
    this.preview = preview;
    this.showPicked();
  }

  showPicked() {
    clearTimeout(this.pickTimer);
    const { picked, preview, board } = this;
    const home = picked === null ? -1 : this.home(picked);
    this.grid.querySelector(".picked")?.classList.remove("picked");
    this.chips[picked]?.classList.add("picked");
    this.cards.forEach((card, group) => this.showMove(card.parts.move, group, home));
    this.status.hidden = picked === null;
    if (picked === null) return;
    const left = preview ? `Without it, ${board.groups[home].name} holds ${percent(preview.shares[home])} of the ratings.` : "";
    const pin = button(board.pinned.includes(picked) ? "Unpin" : "Pin to this group", () => this.pin(picked));
    fill(this.status, element("b.clipped", {}, this.study.labels[picked]), element("span", {}, left), pin, button("Cancel", () => this.pick(null)));
  }

  showMove(move, group, home) {
    const isOffered = home >= 0 && group !== home;
    if (!isOffered && move.disabled) return;
    move.disabled = !isOffered;
    if (!isOffered) return fill(move);
    if (!this.preview) return fill(move, "Move here").setAttribute("aria-label", `${this.board.groups[group].name}. Move here`);
    const { board } = this;
    const [value, now] = [this.preview.values[group], board.value];
    const change = value === null || now === null ? null : value - now;
    const effect = element(change >= 0.0005 ? "b.gain" : change <= -0.0005 ? "b.loss" : "b", {}, `${this.study.leading} ${signed(change)}`);
    fill(move, "Move here: ", effect, `, share ${percent(this.preview.shares[group])}`);
    move.setAttribute("aria-label", `${board.groups[group].name}. ${move.textContent}`);
  }

  // Edits wait for each other, since each names the revision that it is meant for.
  edit(request, then) {
    const send = async () => {
      const board = await ask("edit", { ...request, revision: this.board.revision });
      parts.showProblem("");
      this.picked = null;
      this.show(board);
      then?.();
    };
    const recover = async (refusal) => {
      parts.report(refusal);
      if (!refusal.status) return;
      this.cards.forEach((card) => (card.name = null));
      this.show(await ask("board"));
    };
    return (this.queue = this.queue.then(send).catch(recover).catch(parts.report));
  }

  move(group) {
    const category = this.picked;
    if (category === null || group === this.home(category)) return this.pick(null);
    this.picked = null;
    return this.edit({ action: "move", category, group }, () => {
      this.chips[category].focus({ preventScroll: true });
      parts.say(`Moved to ${this.board.groups[group].name}. ${capital(this.study.leading)} is ${decimal(this.board.value)}.`);
    });
  }

  pin(category) {
    return this.edit({ action: "pin", category }, () => this.chips[category].focus({ preventScroll: true }));
  }

  follow(progress) {
    this.pick(null);
    return parts.followSearch(progress, this.place, async (progress) => {
      this.progress.show(progress);
      this.grid.inert = this.again.disabled = progress.running;
      if (progress.running) return;
      const before = this.board.groups;
      this.show(await ask("board"));
      const moved = this.board.groups.flatMap(({ members }, group) => members.filter((one) => !before[group]?.members.includes(one)));
      const outcome = moved.length ? `The search moved ${counted(moved.length, "category", "categories")}. Undo takes that back.` : "The search moved nothing.";
      fill(this.status, element("span", {}, outcome), button("Close", () => this.pick(null))).hidden = progress.problems.length > 0;
      parts.showProblem(progress.problems.join(" "));
    });
  }

  onKey(event) {
    const { target, key } = event;
    if (target.matches("input")) return key === "Enter" && target.blur();
    const isCommand = event.ctrlKey || event.metaKey;
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[key];
    const category = this.picked ?? target.category;
    let done;
    if (isCommand && "zy".includes(key.toLowerCase())) {
      done = this.edit({ action: event.shiftKey || key === "y" ? "redo" : "undo" });
    } else if (category === undefined || isCommand) {
      return;
    } else if (key === "Escape") {
      this.chips[category].focus();
      done = this.pick(null);
    } else if (key.toLowerCase() === "p") {
      done = this.pin(category);
    } else if (step) {
      if (this.picked !== null && !this.preview) this.showPicked();
      this.neighbour(target, step, key === "ArrowUp" || key === "ArrowDown")?.focus();
    } else {
      return;
    }
    event.preventDefault();
    return done;
  }

  // With a category picked up, arrows lead from group to group. Otherwise up and down do.
  neighbour(target, step, isByGroup) {
    const stops = this.picked !== null ? ".move:enabled, .picked" : isByGroup ? ".chip:first-child" : ".chip";
    const all = [...this.grid.querySelectorAll(stops)];
    const from = isByGroup && this.picked === null ? target.parentElement.firstChild : target;
    return all.at((all.indexOf(from) + step) % all.length);
  }
}
