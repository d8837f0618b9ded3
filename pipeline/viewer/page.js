// Added to MuJoCo Studio's page before its own scripts. page.py is the other end.
(() => {
  const FRAMES_TO_SHOW = 4; // The renderer presents a frame a few frames after it was asked for.
  const RECONNECT_MS = 1000;
  const secretPath = "/" + location.pathname.split("/")[1];
  let link, drawn = false, ended = false;

  // Studio asks for /model, /ui and /state at the server's root, where they are refused.
  const withSecret = (address) => {
    const url = new URL(address, location.href);
    if (!url.pathname.startsWith(secretPath)) url.pathname = secretPath + url.pathname;
    return url.href;
  };
  const plainFetch = fetch;
  window.fetch = (address, options) => plainFetch(withSecret(address), options);
  window.WebSocket = class extends WebSocket {
    constructor(address, protocols) {
      super(withSecret(address), protocols);
    }
  };

  function tellState() {
    const state = drawn && !document.hidden ? "shown" : "hidden";
    if (link.readyState === WebSocket.OPEN) link.send(state);
  }

  function showEnding({ title, lines }) {
    ended = true;
    window.Module?.pauseMainLoop?.(); // Or Studio reconnects, and reports an error when it cannot.
    const card = document.createElement("main");
    card.style.cssText = `position: fixed; inset: 0; display: grid; place-content: safe center; padding: 1rem;
      overflow: auto; text-align: center; font: 18px system-ui, sans-serif; user-select: text;
      color-scheme: light dark; color: CanvasText; background: Canvas`;
    for (const [tag, text] of [["h1", title], ...lines.map((line) => ["p", line])]) {
      const element = card.appendChild(document.createElement(tag));
      element.textContent = text;
      element.style.margin = "0.3em 0";
    }
    document.body.append(card);
    document.title = title;
  }

  function connect() {
    link = new WebSocket(`ws://${location.host}/page`);
    link.onopen = tellState;
    link.onmessage = (event) => showEnding(JSON.parse(event.data));
    link.onclose = () => ended || setTimeout(connect, RECONNECT_MS);
  }

  function awaitScene(frames) {
    drawn = frames === FRAMES_TO_SHOW;
    if (drawn) tellState();
    // Studio's script sets currentModelCrc once it has built the scene.
    else requestAnimationFrame(() => awaitScene(frames + Boolean(currentModelCrc)));
  }

  document.addEventListener("visibilitychange", tellState);
  document.addEventListener("DOMContentLoaded", () => {
    connect();
    awaitScene(0);
  });
})();
