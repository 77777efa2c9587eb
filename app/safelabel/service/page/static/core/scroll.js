// A browser restores the scroll position before a screen has loaded, when it is still too short.

let restoring = null;

function stopRestoring() {
  restoring?.disconnect();
  restoring = null;
}

function remember() {
  if (!restoring) history.replaceState({ top: scrollY }, "");
}

export function keepScroll() {
  history.scrollRestoration = "manual";
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, stopRestoring, { capture: true, passive: true });
  }
  addEventListener("scrollend", remember);
  addEventListener("click", remember, { capture: true });
}

/** Scroll to where this history entry was left, as the screen grows, until the user takes over. */
export function restoreScroll() {
  const top = history.state?.top ?? 0;
  stopRestoring();
  scrollTo(0, top);
  if (top === 0) return;
  restoring = new ResizeObserver(() => scrollTo(0, top));
  restoring.observe(document.body);
}
