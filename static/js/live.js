// Keeps live regions fresh. The socket only says what changed; each region then reads itself from the database again,
// so a missed or repeated message can leave no gap and no double.
(() => {
  const LOST_AFTER_MS = 1500;
  const RETRY_AFTER_MS = 3000;
  const byId = (id) => document.getElementById(id);
  const regions = () => document.querySelectorAll("[data-live]");
  const refresh = (region) => htmx.trigger(region, "live", {}, false);
  const lost = new Set(); // the socket, and each region whose last refresh got no answer
  let lostTimer = null;

  // A network that goes quiet closes no socket, so a refresh that gets no answer counts as well.
  function setLost(what, isLost) {
    if (isLost) lost.add(what);
    else lost.delete(what);
    const banner = byId("connection-lost");
    if ([...lost].some((each) => each === "socket" || each.isConnected)) lostTimer ??= setTimeout(() => (banner.hidden = false), LOST_AFTER_MS);
    else {
      clearTimeout(lostTimer);
      lostTimer = null;
      banner.hidden = true;
    }
  }

  // Its news will not be told again. Without a socket there is no need: reconnecting refreshes every region.
  function retry(region) {
    clearTimeout(region.retryTimer);
    region.retryTimer = setTimeout(() => lost.has("socket") || refresh(region), RETRY_AFTER_MS);
  }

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

  document.addEventListener("htmx:ws:after:connection", () => setLost("socket", false));
  document.addEventListener("htmx:ws:close", () => document.hidden || setLost("socket", true));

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
      setLost(element, false);
      if (status < 400 || [409, 413, 422].includes(status)) return true;
      if (!isLive(ctx)) showFailure(true);
      else if (status >= 500) retry(element);
      return false;
    },
    htmx_error(element, { ctx }) {
      if (!ctx) return;
      if (!isLive(ctx)) return showFailure(true);
      if (!element.matches("[data-live]")) return;
      setLost(element, true);
      retry(element);
    },
    htmx_before_request(element, { ctx }) {
      if (!isLive(ctx)) showFailure(false);
      return ctx.sourceEvent?.type !== "every" || !element.querySelector("[data-at-rest]");
    },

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
