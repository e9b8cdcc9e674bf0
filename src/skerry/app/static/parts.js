// What all the steps are built from. Users' text only ever enters the page as text nodes and attributes.

export function element(description, properties = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role") made.setAttribute(name, value);
    else made[name] = value;
  }
  return fill(made, ...children);
}

// Children that are false, null or empty are left out, so that a condition can stand in front of one.
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

// Like `fill`, but children that are in place stay there, so that the browser need not lay them out afresh.
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Writing the same text again would have the browser lay it out afresh.
export function setText(node, words) {
  if (node.textContent !== words) node.textContent = words;
}

export const paragraph = (...children) => element("p", {}, ...children);
export const quiet = (...children) => element("p.quiet", {}, ...children);
export const button = (words, onclick, kind = "") => element(`button${kind}`, { type: "button", onclick }, words);
export const card = (title, ...children) => element("section.card", {}, title && element("h2", {}, title), ...children);
export const heading = (title, lead) => element("div.heading", {}, element("h1", { tabIndex: -1 }, title), quiet(lead));
export const field = (words, control, hint) =>
  element("label.field", {}, element("span", {}, words), control, hint && element("small", {}, hint));
export const figure = (value, words) => element("div.figure", {}, element("b", {}, value), element("span", {}, words));

export function table(header, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", {}, element("thead", {}, row("th", header)), element("tbody", {}, rows.map((cells) => row("td", cells))));
}

export function bar(share) {
  const filled = element("i");
  filled.style.width = `${100 * Math.max(0, Math.min(1, share ?? 0))}%`;
  return element("span.bar", {}, filled);
}

export function select(choices, value, properties = {}) {
  const options = Object.entries(choices).map(([key, words]) => element("option", { value: key }, words));
  return Object.assign(element("select", properties, options), { value });
}

export const whole = (number) => number.toLocaleString("en");
export const counted = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.095 ? 1 : 0)}%`;
export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);
export const decimal = (value) => (value === null ? "–" : value.toFixed(3).replace("-0.000", "0.000").replace("-", "−"));
export const signed = (value) => (value >= 0.0005 ? "+" : "") + decimal(value);
export const interval = ({ low, high }) => (low === null ? "no interval" : `${decimal(low)} to ${decimal(high)}`);

export function say(words) {
  document.getElementById("spoken").textContent = words;
}

export function showProblem(words) {
  const box = document.getElementById("problem");
  box.hidden = !words;
  fill(box, words && [element("span", {}, words), button("Close", () => showProblem(""))]);
}

export class Refusal extends Error {
  constructor(words, status) {
    super(words);
    this.status = status;
  }
}

export function report(fault) {
  showProblem(fault instanceof Refusal ? fault.message : `Something went wrong in the page: ${fault}. Your work is saved.`);
}

// Requests name categories by number, so each says which reading of the ratings this tab shows.
let reading = "";

async function post(name, body) {
  const isForm = body instanceof FormData;
  const headers = { Reading: reading, ...(isForm ? {} : { "Content-Type": "application/json" }) };
  // An edit must arrive even if the tab is closing.
  const request = { method: "POST", headers, body: isForm ? body : JSON.stringify(body), keepalive: name === "edit" };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Refusal("skerry is not running. Your work is saved: start skerry app again in the same folder to go on.");
  });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

let waiting = 0;
let slowTimer;

// The page shows that it is busy once an answer is slow. Drawing that sooner would hold up a quick one.
async function busy(work) {
  if (waiting++ === 0) slowTimer = setTimeout(() => document.body.classList.add("slow"), 300);
  document.body.setAttribute("aria-busy", true);
  try {
    return await work();
  } finally {
    document.body.setAttribute("aria-busy", --waiting > 0);
    if (waiting === 0) {
      clearTimeout(slowTimer);
      document.body.classList.remove("slow");
    }
  }
}

export const ask = (name, body = {}) =>
  busy(async () => {
    const answer = await (await post(name, body)).json();
    reading = answer?.reading ?? reading;
    return answer;
  });

export function upload(name, files) {
  const form = new FormData();
  for (const file of files) form.append("files", file);
  return ask(name, form);
}

export const download = (name) =>
  busy(async () => {
    const response = await post("download", { name });
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: response.headers.get("Content-Disposition").split("filename=")[1] }).click();
  });

// Calls `show` with the search's progress until it ends, or until `place` has left the page.
export async function followSearch(progress, place, show) {
  show(progress);
  while (progress.running) {
    await new Promise((resolve) => setTimeout(resolve, 150));
    if (!place.isConnected) return;
    progress = await (await post("progress", {})).json();
    show(progress);
  }
}

// It is made once and then updated, so that its button does not vanish under the pointer.
export function progressLine() {
  const meter = element("progress", { max: 1, "aria-label": "Progress of the search" });
  const status = element("span.quiet");
  const line = element("div.progress", { hidden: true }, meter, status, button("Stop", () => ask("stop")));
  line.show = (progress) => {
    line.hidden = !progress.running;
    meter.value = progress.progress ?? 0;
    status.textContent = progress.status ?? "";
  };
  return line;
}

export function itemCard(item, marked = []) {
  const labels = item.labels.map(({ label, count, raters }) => {
    const who = raters.length && raters.join(", ").length <= 32 ? raters.join(", ") : counted(count, "rater");
    return element(marked.includes(label) ? "span.given.marked" : "span.given", {}, element("b", {}, label), who);
  });
  const texts = item.texts.map((text) => element("blockquote", {}, text));
  return element("div.item", {}, quiet(`Item: ${item.name}`), texts, element("div.wrap", {}, labels));
}
