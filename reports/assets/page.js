// What the web page adds to Quarto's. Without scripts it is all there, with pictures for charts.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  function arrange() {
    const headline = document.querySelector(".summary > [id^=fig-]");
    if (headline) {
      const files = headline.nextElementSibling?.matches(":has(> .files)") ? [headline.nextElementSibling] : [];
      const title = headline.parentElement.firstElementChild;
      title.after(make("div", { className: "headline" }, headline, ...files));
    }
    for (const section of all("section.appendix")) {
      const summary = make("summary", {}, section.querySelector("h1"));
      section.append(make("details", {}, summary, ...section.childNodes));
    }
    for (const tab of all(".nav-link[role=tab]")) paneOf(tab).dataset.title = tab.textContent;
  }

  // ---- The reader's place: the address has the open tabs, and the history has the rest.

  const paneOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
  const tabOf = (pane) => document.getElementById(`${pane.id}-tab`);
  let restoring = false;

  function open(pane) {
    restoring = true;
    bootstrap.Tab.getOrCreateInstance(tabOf(pane)).show();
    restoring = false;
  }

  function remember(address = location.href) {
    const place = {
      top: scrollY,
      tabs: all(".tab-pane.active").map((pane) => pane.id),
      folds: all("details").map((fold) => fold.open),
      models: all("#pairs select").map((select) => select.value),
    };
    history.replaceState(place, "", address);
  }

  // Where the reader was, or else what the address names, with whatever hides it opened.
  function returnToPlace() {
    const place = history.state;
    if (place) {
      place.tabs.forEach((id) => open(document.getElementById(id)));
      all("details").forEach((fold, index) => (fold.open = place.folds[index]));
      all("#pairs select").forEach((select, index) => (select.value = place.models[index]));
      document.querySelector("#pairs select")?.onchange();
      return scrollTo({ top: place.top, behavior: "instant" });
    }
    const targets = location.hash.slice(1).split("&").map((id) => document.getElementById(id));
    targets.forEach(reveal);
    const shown = targets[0]?.matches(".tab-pane") ? targets[0].closest(".panel-tabset") : targets[0];
    shown?.scrollIntoView({ behavior: "instant" });
  }

  function reveal(target) {
    if (target?.matches("section.appendix")) target.firstElementChild.open = true;
    for (let part = target; part; part = part.parentElement) {
      if (part.matches(".tab-pane")) open(part);
      if (part.matches("details")) part.open = true;
    }
  }

  function keepPlace() {
    history.scrollRestoration = "manual";
    let timer;
    const soon = () => {
      clearTimeout(timer);
      timer = setTimeout(remember, 150);
    };
    addEventListener("scroll", soon);
    addEventListener("toggle", soon, true);
    addEventListener("change", () => remember());
    addEventListener("click", ({ target }) => target.closest("a[href]") && remember(), true);
    addEventListener("popstate", () => {
      clearTimeout(timer);
      returnToPlace();
    });
    addEventListener("shown.bs.tab", ({ target }) => {
      if (restoring) return;
      const others = all(".tab-pane.active:not(:first-child)").map((pane) => pane.id);
      remember("#" + [...new Set([paneOf(target).id, ...others])].join("&"));
    });
    // A link to the address that is already shown moves nothing by itself.
    addEventListener("click", ({ target }) => {
      const link = target.closest("a[href^='#']:not([role=tab])");
      if (link?.hash === location.hash) reveal(document.getElementById(link.hash.slice(1)));
    });
    let closed = [];
    addEventListener("beforeprint", () => {
      closed = all("section.appendix > details:not([open])");
      closed.forEach((fold) => (fold.open = true));
    });
    addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));
  }

  // ---- A click on a heading sorts by its column: down, up, and then back to the report's order.

  const words = new Intl.Collator("en", { numeric: true });
  const number = (text) => parseFloat(text.replaceAll(",", "").replace("−", "-").replace(/^[<>$]+/, ""));

  function sortable(table) {
    const body = table.tBodies[0], rows = [...(body?.rows ?? [])];
    if (rows.length < 3 || !table.tHead) return;
    const headings = [...table.tHead.lastElementChild.cells];
    headings.forEach((heading, column) => {
      if (!heading.textContent.trim()) return;
      const text = (row) => row.cells[column].textContent.trim();
      const numeric = heading.style.textAlign === "right" && rows.some((row) => !isNaN(number(text(row))));
      const turns = numeric ? ["descending", "ascending", null] : ["ascending", "descending", null];
      const onclick = () => {
        const order = turns[(turns.indexOf(heading.ariaSort) + 1) % 3];
        const sign = { ascending: 1, descending: -1 }[order];
        const compare = (a, b) => {
          if (!numeric) return sign * words.compare(text(a), text(b));
          const [x, y] = [number(text(a)), number(text(b))];
          return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
        };
        headings.forEach((other) => (other.ariaSort = other === heading ? order : null));
        body.append(...(order ? [...rows].sort(compare) : rows));
      };
      heading.append(make("button", { type: "button", onclick }, ...heading.childNodes));
    });
  }

  // ---- Any two models. Each pair is stored once, so the other order is its mirror image.

  function negated(text, plus = "") {
    if (!/[1-9]/.test(text)) return text;
    return text.startsWith("−") ? plus + text.slice(1) : "−" + text.replace("+", "");
  }

  function difference(pairs, first, second) {
    const stored = pairs[`${first} ${second}`], mirror = pairs[`${second} ${first}`];
    if (stored || !Array.isArray(mirror)) return stored ?? mirror ?? "not compared";
    const [estimate, lower, upper, jointLower, jointUpper, items] = mirror;
    return [negated(estimate, "+"), ...[upper, lower, jointUpper, jointLower].map((end) => negated(end)), items];
  }

  function differenceCells(values, reference) {
    const cell = (...children) => make("td", { style: "text-align: right" }, ...children);
    if (!Array.isArray(values)) return [make("td", { colSpan: 4 }, values)];
    const [estimate, lower, upper, jointLower, jointUpper, items] = values;
    const isClear = (low, high) => number(low) > reference || number(high) < reference;
    const hasJoint = !isNaN(number(jointLower));
    let reading = "not detectably";
    if (isClear(lower, upper)) {
      reading = !hasJoint || isClear(jointLower, jointUpper) ? "yes" : "only if the pair was chosen in advance";
    }
    return [
      cell(estimate, " ", make("span", { className: "interval" }, `[${lower}, ${upper}]`)),
      cell(hasJoint ? `[${jointLower}, ${jointUpper}]` : "–"),
      cell(items.toLocaleString("en")),
      make("td", {}, reading),
    ];
  }

  function comparePairs(holder, { models, quantities }) {
    const result = make("div", { ariaLive: "polite" });
    const onchange = () => {
      const [first, second] = selects.map((select) => select.value);
      if (first === second) return result.replaceChildren(make("p", {}, "Choose two different models."));
      const headings = ["Quantity", "Estimate [95% interval]", "Joint interval", "Items", "Do they differ?"];
      const align = (column) => `text-align: ${column % 4 ? "right" : "left"}`;
      const head = make("tr", {}, ...headings.map((text, column) => make("th", { style: align(column) }, text)));
      const rows = quantities.filter(({ topic }) => topic === topics.value).map(({ label, pairs, reference }) =>
        make("tr", {}, make("td", {}, label), ...differenceCells(difference(pairs, first, second), reference)));
      result.replaceChildren(make("table", { className: "table" }, make("thead", {}, head), make("tbody", {}, ...rows)));
    };
    const selects = ["First model", "Second model"].map((ariaLabel, chosen) =>
      make("select", { ariaLabel, onchange }, ...models.map((name, index) => new Option(name, index, false, index === chosen))));
    const names = new Set(quantities.map(({ topic }) => topic));
    const topics = make("select", { ariaLabel: "What to compare", onchange }, ...[...names].map((name) => new Option(name, name)));
    const note = "Unless a line says otherwise, it is the first model minus the second. The joint interval holds for all " +
      "pairs at once, so read that one if you chose the pair after seeing the results. ";
    holder.querySelector("p").prepend(note);
    holder.prepend(make("p", {}, selects[0], " against ", selects[1], " on ", names.size > 1 ? topics : topics.value), result);
    onchange();
  }

  // ---- Charts, whose tooltips answer to a pointer, a finger or the arrow keys.

  const tooltip = make("div", { id: "vg-tooltip-element", role: "status" });
  const hideTooltip = () => tooltip.classList.remove("visible");

  function showTooltip(mark) {
    if (!mark) return hideTooltip();
    const value = mark.__data__.tooltip;
    const lines = typeof value === "object" ? Object.entries(value) : [["", value]];
    tooltip.replaceChildren(...lines.map(([key, text]) => make("div", {}, make("span", {}, key && `${key}: `), String(text))));
    tooltip.classList.add("visible");
    const at = mark.getBoundingClientRect(), size = tooltip.getBoundingClientRect();
    const left = Math.min(at.left + at.width / 2, document.documentElement.clientWidth - size.width - 8);
    const top = at.top > size.height + 16 ? at.top - size.height - 8 : at.bottom + 8;
    Object.assign(tooltip.style, { left: `${Math.max(left, 8)}px`, top: `${top}px` });
  }

  // A finger is wider than a mark, so the nearest one within its reach is taken.
  function nearest(marks, { clientX, clientY, target }, reach) {
    if (marks.includes(target)) return target;
    let best;
    for (const mark of marks) {
      const { left, right, top, bottom } = mark.getBoundingClientRect();
      const distance = Math.hypot(Math.max(left - clientX, 0, clientX - right), Math.max(top - clientY, 0, clientY - bottom));
      if (distance < reach) [best, reach] = [mark, distance];
    }
    return best;
  }

  async function drawChart(picture, spec) {
    const holder = make("div", { className: "chart", tabIndex: 0, role: "group", ariaLabel: "Chart. The arrow keys read its values." });
    await vegaEmbed(holder, spec, { actions: false, renderer: "svg", tooltip: () => {} });
    // Lettering keeps one size in every figure, so a narrow chart is not stretched.
    const drawing = holder.querySelector("svg");
    drawing.style.setProperty("--natural", `${drawing.getAttribute("width")}px`);
    const marks = () => all(".role-mark > *", holder).filter((mark) => mark.__data__?.tooltip);
    holder.onpointermove = (event) => event.pointerType === "mouse" && showTooltip(nearest(marks(), event, 6));
    holder.onpointerleave = (event) => event.pointerType === "mouse" && hideTooltip();
    holder.onclick = (event) => showTooltip(nearest(marks(), event, 24));
    holder.onblur = hideTooltip;
    let index = -1;
    holder.onkeydown = (event) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      index = Math.max(0, Math.min(index + step, marks().length - 1));
      showTooltip(marks()[index]);
    };
    picture.replaceWith(holder);
  }

  async function drawCharts(charts) {
    document.body.append(tooltip);
    addEventListener("scroll", hideTooltip, true);
    addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());
    for (const picture of all("img[data-chart]")) {
      // The chart is whole, so the further parts of its picture go.
      if (picture.closest(".part")) picture.closest(".part").remove();
      else await drawChart(picture, charts[picture.dataset.chart]).catch(console.error);
      await new Promise((next) => setTimeout(next));
    }
  }

  addEventListener("DOMContentLoaded", async () => {
    arrange();
    all("main table").forEach(sortable);
    if (reportData.pairs) comparePairs(document.getElementById("pairs"), reportData.pairs);
    const arrival = history.state;
    returnToPlace();
    keepPlace();
    let moved = false;
    for (const type of ["wheel", "pointerdown", "keydown", "popstate"]) addEventListener(type, () => (moved = true));
    await drawCharts(reportData.charts);
    // Charts are not quite the size of their pictures, so the place is found again.
    if (!moved && (arrival || location.hash)) {
      history.replaceState(arrival, "");
      returnToPlace();
    }
    document.body.classList.add("ready");
  });
})();
