// Nothing here runs until a button is clicked.
const PERFETTO = "https://ui.perfetto.dev";
const PERFETTO_PATIENCE_MS = 30000;

function setUpTrace(page) {
  const fileName = `${page.model.replace(/[^\p{L}\p{N}._-]+/gu, "_").slice(0, 80)}.pftrace`;

  byId("save-trace").addEventListener("click", async () => {
    const href = URL.createObjectURL(await unpack("trace-data").blob());
    element("a", { href, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });

  // The UI drops messages until it has loaded, so it is pinged until it answers.
  byId("open-trace").addEventListener("click", () => {
    const giveUp = (why) => page.announce(`${why} Save the trace, and open the file at ${PERFETTO}.`);
    const tab = window.open(PERFETTO);
    if (!tab) return giveUp("The browser blocked the new tab.");
    const deadline = Date.now() + PERFETTO_PATIENCE_MS;
    const stop = () => {
      clearInterval(pinging);
      removeEventListener("message", onAnswer);
    };
    const pinging = setInterval(() => {
      if (!tab.closed && Date.now() < deadline) return tab.postMessage("PING", PERFETTO);
      stop();
      if (!tab.closed) giveUp("The Perfetto UI did not answer.");
    }, 100);
    async function onAnswer(event) {
      if (event.data !== "PONG" || event.origin !== PERFETTO) return;
      stop();
      const buffer = await unpack("trace-data").arrayBuffer();
      tab.postMessage({ perfetto: { buffer, title: page.model, fileName } }, PERFETTO);
    }
    addEventListener("message", onAnswer);
  });
}
