// Every page works without this. It adds progress, the slider, and forms that keep your place.
import { animateMeter, meterLevel } from "./meter.js";
import { followRebuild, showWorking, stopWorking } from "./progress.js";
import { startSlider } from "./slider.js";
import { load, swap } from "./swap.js";

async function showInPlace(address, options) {
  const level = meterLevel();
  const page = await load(address, options);
  if (!page) return false;
  swap(page, "main");
  const done = document.getElementById("done");
  if (done?.matches(".good")) setTimeout(() => done.remove(), 8000);
  if (document.activeElement === document.body) (done ?? document.getElementById("main")).focus({ preventScroll: true });
  animateMeter(level);
  startSlider();
  followRebuild();
  return true;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "reloads" in form.dataset) return showWorking();
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.closest(".menu")?.removeAttribute("open");
  if (form.elements.next) form.elements.next.value = location.pathname + location.search;
  const body = new URLSearchParams(new FormData(form));
  await showInPlace(form.getAttribute("action") ?? location.href, { method: "POST", body });
  form.ariaBusy = null;
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

document.addEventListener("click", async (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
  const link = event.target.closest('a[href^="/app"]:not([download])');
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  if (!("inPlace" in link.dataset)) return showWorking();
  event.preventDefault();
  if (await showInPlace(link.href)) history.replaceState(null, "", link.href);
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  const search = document.getElementById("search");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    const title = target.closest(".treemap a")?.querySelector("title");
    if (title) document.getElementById("readout").textContent = title.textContent;
  });
}

addEventListener("pageshow", stopWorking);
startSlider();
followRebuild();
