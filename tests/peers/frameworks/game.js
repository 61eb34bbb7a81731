// What the servers of this folder share: the delay of `skill`, and the counts that they print at SIGUSR2 and SIGTERM.

const DELAY_MS = 30;
const seen = { joins: 0, moves: 0, leaves: 0 };

const say = (line) => console.log(JSON.stringify(line));

// The bots' last messages may still be unread.
const stop = () =>
  setTimeout(() => {
    say(seen);
    process.exit(0);
  }, 300);
process.on("SIGTERM", stop);
process.on("SIGUSR2", () => say(seen));
process.stdin.on("end", stop).resume();

// A timer may fire a millisecond early or late, so the end of the wait is spun.
async function delay() {
  const end = performance.now() + DELAY_MS;
  await new Promise((resolve) => setTimeout(resolve, DELAY_MS - 2));
  while (performance.now() < end);
}

module.exports = { seen, say, delay };
