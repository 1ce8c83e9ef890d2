// What is typed under "Ask for changes" outlasts a reload and its card, and comes up again on the mission's page.
(() => {
  const boxes = () => document.querySelectorAll("textarea[data-asks]");
  const keyOf = (box) => `asks:${box.dataset.asks}`;

  function restore() {
    for (const box of boxes()) {
      box.value ||= sessionStorage.getItem(keyOf(box)) ?? "";
      const fold = box.closest("details");
      if (box.value && fold && !fold.chosenByHand) fold.open = true;
    }
  }

  document.addEventListener("input", ({ target }) => target.dataset.asks && sessionStorage.setItem(keyOf(target), target.value));

  document.addEventListener("submit", (event) => {
    const own = event.target.querySelector("textarea[data-asks]");
    if (own) return sessionStorage.removeItem(keyOf(own));
    const unsent = event.target.closest(".handover")?.querySelector("textarea[data-asks]")?.value.trim();
    if (unsent && event.submitter?.value === "accept" && !confirm("Accept it without sending the changes that you typed?")) event.preventDefault();
  }, true);

  addEventListener("pageshow", restore);
})();
