// Swaps each figure's pictures for the whole chart with tooltips. Without scripts the pictures stay.
addEventListener("load", async () => {
  for (const [name, spec] of Object.entries(JSON.parse(document.getElementById("charts").textContent))) {
    const figure = document.getElementById("fig-" + name);
    const picture = figure.querySelector("img");
    const holder = Object.assign(document.createElement("div"), { className: "chart" });
    await vegaEmbed(holder, spec, { actions: false, renderer: "svg" });
    // Lettering keeps one size in every figure, so a narrow chart is not stretched.
    const drawing = holder.querySelector("svg");
    drawing.style.setProperty("--natural", drawing.getAttribute("width") + "px");
    picture.replaceWith(holder);
    while (figure.nextElementSibling?.matches(".continued.picture")) figure.nextElementSibling.remove();
    await new Promise((next) => setTimeout(next));
  }
});
