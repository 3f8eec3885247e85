// Shows a page of items at a time. The address holds every filter, so that a report can link here.
(async () => {
  const ITEMS_ON_A_PAGE = 20, TRIALS_IN_AN_ARM = 3;
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

  function unpack(script) {
    const binary = atob(script.textContent), bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  const study = await unpack(document.getElementById("contents"));
  const { columns, cells, outcomes } = study;
  const nameOf = (column, trial) => columns[column].names[columns[column].codes[trial]];
  const labels = new Map(study.labels), terms = new Map(study.terms);
  const modelLabel = (name) => labels.get(name) ?? name;
  const cellPlaces = columns.cell.names.map((name) => cells.indexOf(name));
  const cellOf = (trial) => cellPlaces[columns.cell.codes[trial]];

  const scripts = document.querySelectorAll("script.texts"), runs = [];
  const run = (number) => (runs[number] ??= unpack(scripts[number]));
  async function textOf(kind, trial) {
    const number = study.texts[kind][trial];
    return number === null ? null : (await run(Math.floor(number / study.run)))[number % study.run];
  }

  // One model's trials of one item lie next to each other.
  const KEYS = ["group", "model", "item"], items = [];
  study.copy.forEach((_, trial) => {
    const same = trial && KEYS.every((key) => columns[key].codes[trial] === columns[key].codes[trial - 1]);
    same ? items.at(-1).push(trial) : items.push([trial]);
  });
  const byKey = (key, a, b) => columns[key].codes[a[0]] - columns[key].codes[b[0]];
  items.sort((a, b) => byKey("group", a, b) || byKey("item", a, b) || byKey("model", a, b));

  // ---- Filters

  const form = document.querySelector("form"), controls = {};
  function addChoice(name, label, options) {
    if (options.length < 2) return;
    controls[name] = make("select", { name }, ...options.map(([value, words]) => new Option(words, value)));
    form.append(make("label", {}, label, controls[name]));
  }
  const anyOf = (names, words = (name) => name) => names.length > 1 ? [["", "All"], ...names.map((name) => [name, words(name)])] : [];
  addChoice("group", "Group", anyOf(columns.group.names));
  addChoice("model", "Model", anyOf(columns.model.names, modelLabel));
  addChoice("term", "Comparison", anyOf([...terms.keys()]));
  addChoice("cell", "Condition, beside the control", cells.length > 2 ? anyOf(cells) : []);
  addChoice("outcome", "Outcome", outcomes.map(({ name }) => [name, name]));
  addChoice("status", "With a trial whose status is", anyOf(columns.status.names));
  const orders = [["", "Largest difference first"], ["differ", "Only where the arms differ"]];
  addChoice("show", "Items", [...(cells.length > 1 ? orders : []), ["named", "By name"], ["lowest", "Lowest outcome first"], ["highest", "Highest outcome first"]]);
  controls.search = make("input", { name: "search", type: "search", placeholder: "Item, prompt or reply" });
  form.append(make("label", {}, "Search", controls.search));
  const chosen = (name) => controls[name]?.value ?? "";

  function armsShown() {
    if (chosen("cell")) return new Set([0, cells.indexOf(chosen("cell"))]);
    return new Set(terms.get(chosen("term")) ?? cells.keys());
  }

  async function matcher(words) {
    if (!words) return () => true;
    const has = (text) => text.toLowerCase().includes(words);
    const hits = (await Promise.all([...scripts].map((_, number) => run(number)))).flatMap((texts) => texts.map(has));
    const named = columns.item.names.map(has);
    return (trial) => named[columns.item.codes[trial]] || hits[study.texts.prompt[trial]] || hits[study.texts.reply[trial]];
  }

  function summary(trials, values) {
    const sums = new Map();
    for (const trial of trials) {
      if (values[trial] == null) continue;
      const [sum, n] = sums.get(cellOf(trial)) ?? [0, 0];
      sums.set(cellOf(trial), [sum + values[trial], n + 1]);
    }
    const means = [...sums.values()].map(([sum, n]) => sum / n);
    const gap = means.length > 1 ? Math.max(...means) - Math.min(...means) : -1;
    return { trials, gap, mean: means.reduce((a, b) => a + b, 0) / means.length };
  }

  async function selection() {
    const arms = armsShown(), matches = await matcher(chosen("search").trim().toLowerCase());
    const values = (outcomes.find(({ name }) => name === chosen("outcome")) ?? outcomes[0])?.values ?? [];
    const [group, model, status, show] = ["group", "model", "status", "show"].map(chosen);
    const hasStatus = (trial) => !status || nameOf("status", trial) === status;
    const selected = items
      .filter(([first]) => (!group || nameOf("group", first) === group) && (!model || nameOf("model", first) === model))
      .map((trials) => trials.filter((trial) => arms.has(cellOf(trial))))
      .filter((trials) => trials.some(hasStatus) && trials.some(matches))
      // An arm shows its first few trials, so those that were asked for come first.
      .map((trials) => summary(trials.sort((a, b) => !(hasStatus(a) && matches(a)) - !(hasStatus(b) && matches(b))), values))
      .filter(({ gap }) => show !== "differ" || gap > 1e-12);
    const byMean = (sign) => (a, b) => isNaN(a.mean) - isNaN(b.mean) || sign * (a.mean - b.mean) || 0;
    const order = { named: () => 0, lowest: byMean(1), highest: byMean(-1) }[show];
    return selected.sort(order ?? ((a, b) => b.gap - a.gap));
  }

  // ---- One item

  // What a text has that the other lacks, as its start and end: all between their common ends.
  function differingPart(text, other) {
    if (other == null || other === text) return null;
    let start = 0, end = 0;
    const shorter = Math.min(text.length, other.length);
    while (start < shorter && text[start] === other[start]) start++;
    while (start && /\S/.test(text[start - 1])) start--;
    while (end < shorter - start && text.at(-1 - end) === other.at(-1 - end)) end++;
    while (end && /\S/.test(text.at(-end)) && /\S/.test(text.at(-1 - end) ?? "")) end--;
    return start || end ? [start, text.length - end] : null;
  }

  function textBlock(title, text, other) {
    if (text === null) return [];
    const words = chosen("search").trim().toLowerCase(), at = words ? text.toLowerCase().indexOf(words) : -1;
    const [start, end] = at >= 0 ? [at, at + words.length] : differingPart(text, other) ?? [0, 0];
    const marked = start < end ? [make("mark", {}, text.slice(start, end))] : [];
    return [make("h4", {}, title), make("pre", {}, text.slice(0, start), ...marked, text.slice(end))];
  }

  async function trialBlock(trial, otherPrompt) {
    const written = (value) => String(Number(value.toPrecision(6))).replace(/^-/, "−");
    const facts = [];
    for (const { name, values, labels } of outcomes) {
      if (values[trial] !== null) facts.push(make("span", {}, `${name} `, make("strong", {}, written(values[trial]))));
      if (labels?.[trial] != null) facts.push(`label of ${name} ${written(labels[trial])}`);
    }
    for (const [name, { names, codes }] of study.details) {
      if (names[codes[trial]]) facts.push(`${name} ${names[codes[trial]]}`);
    }
    if (study.copy[trial]) facts.push("a copy of a control trial");
    const status = nameOf("status", trial);
    return make("div", { className: "trial" },
      make("p", {}, make("span", { className: status === "ok" ? "faint" : "failed" }, status), ...facts.flatMap((fact) => [" · ", fact])),
      ...textBlock("Prompt", await textOf("prompt", trial), otherPrompt),
      ...textBlock("Reply", await textOf("reply", trial)));
  }

  async function armBlock(cell, trials, otherPrompt) {
    const blocks = (some) => Promise.all(some.map((trial) => trialBlock(trial, otherPrompt)));
    const title = cells.length > 1 ? [make("h3", {}, cells[cell], make("span", { className: "faint" }, cell ? "" : " (control)"))] : [];
    const arm = make("section", { className: "arm" }, ...title, ...(await blocks(trials.slice(0, TRIALS_IN_AN_ARM))));
    let rest = trials.slice(TRIALS_IN_AN_ARM);
    const more = make("button", { type: "button" }, `Show more of ${trials.length}`);
    more.onclick = async () => {
      more.before(...(await blocks(rest.splice(0, 50))));
      more.hidden = !rest.length;
    };
    if (rest.length) arm.append(more);
    return arm;
  }

  async function itemBlock({ trials }) {
    const arms = [...Map.groupBy(trials, cellOf)].sort(([a], [b]) => a - b);
    const prompts = await Promise.all(arms.map(([, some]) => textOf("prompt", some[0])));
    const blocks = arms.map(([cell, some], place) => armBlock(cell, some, prompts[place ? 0 : 1]));
    const [group, model, item] = KEYS.map((key) => nameOf(key, trials[0]));
    const title = make("h2", {}, modelLabel(model), make("span", { className: "faint" }, ` · ${group && `${group} · `}item ${item}`));
    return make("article", {}, title, make("div", { className: "arms" }, ...(await Promise.all(blocks))));
  }

  // ---- The page

  let page = 0, latest = 0;
  const [previous, next] = ["previous", "next"].map((id) => document.getElementById(id));

  async function show() {
    const turn = ++latest, selected = await selection();
    page = Math.max(0, Math.min(page, Math.ceil(selected.length / ITEMS_ON_A_PAGE) - 1));
    const first = page * ITEMS_ON_A_PAGE, shown = selected.slice(first, first + ITEMS_ON_A_PAGE);
    const blocks = await Promise.all(shown.map(itemBlock));
    if (turn !== latest) return;
    document.querySelector("main").replaceChildren(...blocks);
    for (const mark of document.querySelectorAll("mark")) {
      const box = mark.parentElement, top = mark.offsetTop - box.offsetTop;
      if (top > box.clientHeight - 40) box.scrollTop = top - 80;
    }
    const nTrials = selected.reduce((sum, { trials }) => sum + trials.length, 0);
    const unit = chosen("model") || columns.model.names.length === 1 ? "item" : "model–item pair";
    document.getElementById("count").textContent = selected.length
      ? `${counted(nTrials, "trial")} of ${counted(selected.length, unit)}. Showing ${first + 1}–${first + shown.length}.`
      : "No trial fits these filters.";
    previous.disabled = page === 0;
    next.disabled = first + shown.length >= selected.length;
  }

  function fromAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    for (const [name, control] of Object.entries(controls)) {
      control.value = address.get(name) ?? "";
      // A name that is not among the choices, such as (all), chooses the first.
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    page = (parseInt(address.get("page")) || 1) - 1;
    return show();
  }

  function turnTo(number) {
    page = number;
    const set = Object.keys(controls).filter(chosen).map((name) => [name, chosen(name)]);
    history.replaceState(null, "", `#${new URLSearchParams(page ? [...set, ["page", page + 1]] : set)}`);
    return show();
  }

  const about = [study.title?.replace(/[^.?!]$/, "$&.")];
  if (scripts.length) about.push("Highlights show how a prompt differs from the other arm's. Prompts and replies may be private: no version of the report holds this page.");
  else about.push("The source has no column of prompts or replies.");
  if (study.total > study.copy.length) about.push(`The study has ${counted(study.total, "trial")}, and this page a sample of its items with ${study.copy.length.toLocaleString("en")}.`);
  if (study.longest) about.push(`Texts of over ${counted(study.longest, "character")} are shown without their middle.`);
  if (study.longest || study.total > study.copy.length) about.push("The command “matchlift trials” gives everything.");
  document.getElementById("about").textContent = about.filter(Boolean).join(" ");

  form.oninput = () => turnTo(0);
  form.onsubmit = (event) => event.preventDefault();
  previous.onclick = () => turnTo(page - 1).then(() => scrollTo(0, 0));
  next.onclick = () => turnTo(page + 1).then(() => scrollTo(0, 0));
  addEventListener("hashchange", fromAddress);
  await fromAddress();
})();
