// Tabs, folds and sorting. Without scripts the page is all there, one part after another.
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const headline = document.querySelector(".summary > [id^=fig-]");
headline?.classList.add("headline");
headline?.parentElement.firstElementChild.after(headline);

for (const tabs of document.querySelectorAll(".tabs")) {
  const panels = [...tabs.children];
  const bar = make("div", { className: "tab-bar", role: "tablist" });
  const buttons = panels.map((panel, index) => {
    const heading = panel.querySelector("h2, h3");
    const title = heading.cloneNode(true);
    title.querySelector(".header-section-number")?.remove();
    heading.classList.add("tab-title");
    panel.role = "tabpanel";
    panel.ariaLabel = title.textContent;
    panel.reveal = () => panels.forEach((other, at) => {
      other.hidden = other !== panel;
      buttons[at].ariaSelected = String(other === panel);
      buttons[at].tabIndex = other === panel ? 0 : -1;
    });
    const onkeydown = ({ key }) => {
      const next = buttons[index + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? NaN)];
      next?.focus();
      next?.click();
    };
    return make("button", { type: "button", role: "tab", textContent: title.textContent, onclick: panel.reveal, onkeydown });
  });
  bar.append(...buttons);
  tabs.prepend(bar);
  panels[0].reveal();
}

for (const section of document.querySelectorAll("section.appendix")) {
  const fold = make("details"), summary = make("summary");
  summary.append(section.querySelector("h1"));
  fold.append(summary, ...section.childNodes);
  section.append(fold);
  section.reveal = () => (fold.open = true);
}

// A link opens whatever hides its target.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let part = target; part; part = part.parentElement) {
    part.reveal?.();
    if (part.tagName === "DETAILS") part.open = true;
  }
  target?.scrollIntoView();
}
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link) reveal(link.hash);
});
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("beforeprint", () => document.querySelectorAll("section.appendix").forEach((each) => each.reveal()));
reveal(location.hash);

// A click on a heading sorts by its column: down, up, and then back to the report's order.
const words = new Intl.Collator("en", { numeric: true });
const number = (text) => parseFloat(text.replaceAll(",", "").replace("−", "-").replace(/^[<>$]+/, ""));
for (const table of document.querySelectorAll("figure table")) {
  const body = table.tBodies[0], rows = [...(body?.rows ?? [])];
  if (rows.length < 3) continue;
  const headings = [...table.tHead.lastElementChild.cells];
  headings.forEach((heading, column) => {
    const text = (row) => row.cells[column].textContent.trim();
    const numeric = heading.style.textAlign === "right" && rows.some((row) => !isNaN(number(text(row))));
    const turns = numeric ? ["descending", "ascending", null] : ["ascending", "descending", null];
    const button = make("button", { type: "button" });
    button.append(...heading.childNodes);
    heading.append(button);
    button.onclick = () => {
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
  });
}
