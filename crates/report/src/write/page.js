"use strict";
(() => {
  const REACH = 28;
  const PHONE = 700;
  const PAINT = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray",
    "stroke-linecap", "stroke-linejoin", "paint-order"];
  const TYPE = ["font-family", "font-size", "font-weight", "text-anchor"];
  const tip = Object.assign(document.createElement("div"), { id: "tip", hidden: true });
  document.body.append(tip);
  let pointed = null;

  // The nearest dot within reach, so that nobody has to hit it; else what lies under the pointer.
  function markAt(chart, event) {
    let [nearest, least] = [event.target.closest("[data-tip]"), REACH];
    if (nearest?.matches(".dot, .bar")) return nearest;
    for (const dot of chart.querySelectorAll(".dot[data-tip]")) {
      const box = dot.getBoundingClientRect();
      const distance = Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
      if (distance < least) [nearest, least] = [dot, distance];
    }
    return nearest;
  }

  function point(mark, event) {
    pointed?.classList.remove("pointed");
    pointed = mark;
    tip.hidden = !mark;
    if (!mark) return;
    mark.classList.add("pointed");
    tip.textContent = mark.dataset.tip;
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 12)}px`;
  }

  // With literal colours and a background, so that any program draws it as the page does.
  function standalone(chart) {
    const copy = chart.cloneNode(true);
    const add = (name) => document.createElementNS(chart.namespaceURI, name);
    const originals = chart.querySelectorAll("*");
    copy.querySelectorAll("*").forEach((node, at) => {
      if (node.matches(".hidden")) return node.remove();
      const style = getComputedStyle(originals[at]);
      for (const name of node.matches("text") ? [...PAINT, ...TYPE] : PAINT) {
        node.setAttribute(name, style.getPropertyValue(name));
      }
      if (node.dataset.tip) node.append(Object.assign(add("title"), { textContent: node.dataset.tip }));
      node.removeAttribute("data-tip");
      node.removeAttribute("class");
    });
    const paper = add("rect");
    for (const side of ["width", "height"]) {
      for (const node of [copy, paper]) node.setAttribute(side, chart.viewBox.baseVal[side]);
    }
    paper.setAttribute("fill", getComputedStyle(document.body).backgroundColor);
    copy.prepend(paper);
    return new XMLSerializer().serializeToString(copy);
  }

  function save(chart) {
    point(null);
    const name = chart.getAttribute("aria-label").toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
    const href = URL.createObjectURL(new Blob([standalone(chart)], { type: "image/svg+xml" }));
    Object.assign(document.createElement("a"), { href, download: `${name || "chart"}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  for (const figure of document.querySelectorAll("figure")) {
    const charts = [...figure.querySelectorAll(".chart")];
    // A phone's chart has the same marks in the same order, without their tips.
    const marks = charts.map((chart) => chart.querySelectorAll(".marks path"));
    marks[0].forEach((mark, at) => {
      const title = mark.querySelector("title");
      if (title) marks.forEach((own) => (own[at].dataset.tip = title.textContent));
      title?.remove();
    });
    for (const chart of charts) {
      for (const kind of ["pointermove", "pointerdown"]) {
        chart.addEventListener(kind, (event) => point(markAt(chart, event), event));
      }
      chart.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point(null));
    }
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Save SVG" });
    button.addEventListener("click", () => save(charts[0]));
    figure.append(button);
  }
  addEventListener("scroll", () => point(null));

  // A table that is too wide gets smaller type, and on a phone then a card for each row.
  function fit(box) {
    const [table, isTooWide] = [box.firstChild, () => box.scrollWidth > box.clientWidth];
    table.classList.remove("tight", "cards");
    table.classList.toggle("tight", isTooWide());
    if (innerWidth > PHONE || !isTooWide()) return;
    const headings = [...table.querySelectorAll("th")].map((heading) => heading.textContent.replace("_ ", "_"));
    for (const cell of table.querySelectorAll("td")) {
      const [heading, text] = [headings[cell.cellIndex], cell.textContent];
      if (cell.cellIndex === 0 && !/^[\d.,/]+$/.test(text)) table.dataset.label = heading ?? "";
      else if (heading) cell.dataset.label = heading;
      else if (text.startsWith("±") && cell.previousSibling) cell.previousSibling.dataset.margin = text;
    }
    table.classList.add("cards");
  }
  const fitAll = (root) => root.querySelectorAll(".scroll").forEach(fit);
  let width = innerWidth;
  fitAll(document);
  addEventListener("toggle", (event) => fitAll(event.target), true);
  addEventListener("resize", () => {
    if (width !== innerWidth) fitAll(document);
    width = innerWidth;
  });

  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach((details) => (details.open = true));
  });
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)));
})();
