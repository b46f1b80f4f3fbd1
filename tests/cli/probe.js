// Uses a page as a reader would, and sends what it found to the page that frames it.
addEventListener("load", async () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const box = (node) => node.getBoundingClientRect();
  const shown = (selector, root) => all(selector, root).filter((node) => box(node).width > 0);
  const words = (node) => encodeURIComponent(node.textContent);
  const [main] = shown("main > .glance .chart");
  const found = {
    troubles,
    size: [innerWidth, innerHeight],
    answer_bottom: box(document.querySelector(".answer")).bottom,
    tiles_bottom: Math.max(0, ...shown("main > .glance .tile").map((tile) => box(tile).bottom)),
    main_top: main && box(main).top,
    main_bottom: main && box(main).bottom,
    open_warnings: all("#warnings > ul > li").length,
    foreign: all("img, iframe, b").length + performance.getEntriesByType("resource").length,
    paper: getComputedStyle(document.body).backgroundColor,
    clipped: [],
    overlapping: [],
    tiny: [],
    unsaved: [],
  };
  dispatchEvent(new Event("beforeprint"));
  found.folded_in_print = all("details:not([open])").length;
  await new Promise((resolve) => setTimeout(resolve, 10));
  const scrolls = (node) => node.scrollWidth > node.clientWidth;
  found.overflows = scrolls(document.documentElement);
  found.scrolling_tables = all(".scroll").filter(scrolls).length;
  found.shows_markup = document.querySelector("main").innerText.includes("</svg><img/src=x");

  const [dot] = shown(".dot[data-tip]");
  if (dot) {
    const pointer = { clientX: box(dot).x - 3, clientY: box(dot).y, bubbles: true };
    dot.closest("svg").dispatchEvent(new PointerEvent("pointermove", pointer));
    found.tip = document.querySelector("#tip:not([hidden])")?.textContent;
  }

  // The box of a text has some room around its letters.
  const meet = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  for (const chart of shown(".chart")) {
    const [frame, texts] = [box(chart), shown("text", chart)];
    const [boxes, dots] = [texts.map(box), shown(".marks .dot:not(.hidden)", chart).map(box)];
    texts.forEach((text, at) => {
      const own = boxes[at];
      if (own.left < frame.left - 2 || own.right > frame.right + 2) found.clipped.push(words(text));
      if ([...boxes.slice(0, at), ...dots].some((other) => meet(own, other))) found.overlapping.push(words(text));
      const pixels = (parseFloat(getComputedStyle(text).fontSize) * frame.width) / chart.viewBox.baseVal.width;
      if (pixels < 9.5) found.tiny.push(words(text));
    });
  }

  let saved;
  window.Blob = class { constructor([text]) { saved = text; } };
  URL.createObjectURL = () => "#";
  HTMLAnchorElement.prototype.click = () => {};
  for (const chart of shown(".chart:not(.phone)").slice(0, 12)) {
    chart.closest("figure").querySelector("button").click();
    const copy = new DOMParser().parseFromString(saved, "image/svg+xml");
    const isWhole = all("text", copy).length === all("text", chart).length && !saved.includes("var(");
    if (copy.querySelector("parsererror") || !isWhole || !saved.includes('fill="rgb(')) found.unsaved.push(words(chart));
  }
  await new Promise((resolve) => setTimeout(resolve, 100));
  parent.postMessage({ at: name, found }, "*");
});
