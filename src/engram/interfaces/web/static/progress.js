// Shows that work is going on, once it takes long enough to notice.
const NOTICEABLE_MS = 250;
let timer;

export function say(text) {
  document.getElementById("working").textContent = text;
}

export function showWorking() {
  stopWorking();
  const started = Date.now();
  timer = setInterval(() => {
    const seconds = Math.floor((Date.now() - started) / 1000);
    document.body.classList.add("busy");
    if (seconds) say(`Working… ${seconds} s`);
  }, NOTICEABLE_MS);
}

export function stopWorking() {
  clearInterval(timer);
  document.body.classList.remove("busy");
  say("");
}

export async function followRebuild() {
  const notice = document.getElementById("rebuild");
  if (!notice) return;
  notice.scrollIntoView({ block: "nearest" });
  const [text, bar] = notice.children;
  while (notice.isConnected) {
    const state = await fetch("/app/progress")
      .then((reply) => reply.json())
      .catch(() => ({ error: "The server does not answer." }));
    text.textContent = state.error || state.stage;
    if (!state.running) {
      notice.classList.add(state.error ? "bad" : "good");
      const reload = Object.assign(document.createElement("a"), { href: location.href, textContent: "Reload" });
      return bar.replaceWith(reload);
    }
    if (state.total) bar.value = state.done / state.total;
    else bar.removeAttribute("value");
    await new Promise((resolve) => setTimeout(resolve, NOTICEABLE_MS));
  }
}
