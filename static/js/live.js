// Keeps live regions fresh. The socket only says what changed; each region then reads itself from the database again,
// so a missed or repeated message can leave no gap and no double.
(() => {
  const LOST_AFTER_MS = 1500;
  const byId = (id) => document.getElementById(id);
  const regions = () => document.querySelectorAll("[data-live]");
  const refresh = (region) => htmx.trigger(region, "live", {}, false);
  let lostTimer = null;

  function concerns(region, [mission, kinds]) {
    if (region.dataset.mission && region.dataset.mission !== mission) return false;
    const prefixes = region.dataset.live.split(" ");
    return kinds.some((kind) => prefixes.some((prefix) => kind.startsWith(prefix)));
  }

  document.addEventListener("htmx:ws:after:message:incoming", async ({ detail }) => {
    const news = await detail.message.json();
    const changed = Object.entries(news.changed ?? {});
    for (const region of regions()) {
      if (news.catch_up || changed.some((change) => concerns(region, change))) refresh(region);
    }
    document.dispatchEvent(new CustomEvent("live:news", { detail: news }));
  });

  document.addEventListener("htmx:ws:after:connection", () => {
    clearTimeout(lostTimer);
    lostTimer = null;
    byId("connection-lost").hidden = true;
  });

  document.addEventListener("htmx:ws:close", () => {
    if (!document.hidden) lostTimer ??= setTimeout(() => (byId("connection-lost").hidden = false), LOST_AFTER_MS);
  });

  // A page that the back button brings out of the browser's cache has lost its socket for good.
  addEventListener("pageshow", (event) => event.persisted && location.reload());

  document.addEventListener("click", ({ target }) => {
    const fold = target.closest("summary")?.parentElement;
    if (fold) fold.chosenByHand = true;
  });

  const isLive = (ctx) => ctx.sourceEvent?.type === "live" || ctx.sourceEvent?.type === "every";

  htmx.registerExtension("live", {
    // An update never folds what is open, nor opens what the reader folded.
    htmx_before_morph_attr: (element, { attrName, newValue }) =>
      !(attrName === "open" && (newValue === null || element.chosenByHand)),

    // A failed refresh leaves the region as it is. An error page is shown whole, and never inside a region.
    htmx_after_request(element, { ctx }) {
      const { status } = ctx.response;
      if (status < 400 || [409, 413, 422].includes(status)) return true;
      if (!isLive(ctx)) showFailure(true);
      return false;
    },
    htmx_error: (element, { ctx }) => void (ctx && !isLive(ctx) && showFailure(true)),
    htmx_before_request: (element, { ctx }) => void (isLive(ctx) || showFailure(false)),

    // htmx would move the focus back to such a field after every update.
    htmx_before_swap() {
      for (const field of document.querySelectorAll("[autofocus]")) field.removeAttribute("autofocus");
    },

    htmx_after_swap() {
      const waiting = byId("waiting")?.textContent;
      document.title = (waiting ? `(${waiting}) ` : "") + document.title.replace(/^\(\d+\) /, "");
    },
  });

  function showFailure(shown) {
    byId("request-failed")?.toggleAttribute("hidden", !shown);
  }
})();
