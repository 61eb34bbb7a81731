// Watches a run's live page in Chromium, ends the run, and prints what a reader saw.
// Usage: node live.js URL PID_OF_THE_RUN

const { launch } = require("./browser.js");

const [url, pid] = process.argv.slice(2);

async function main() {
  const browser = await launch();
  try {
    const page = await browser.newPage();
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => problems.push(message.text()));
    let loads = 0;
    page.on("load", () => loads++);
    await page.goto(url);
    const seen = () =>
      page.evaluate(() => ({
        verdict: document.querySelector("h1").textContent,
        heading: document.querySelector("header p").textContent,
        line: document.querySelector("[data-seconds] path.colour0").getAttribute("d"),
        view: document.querySelector("[data-seconds] svg").getAttribute("viewBox"),
      }));
    await page.waitForFunction(() => document.querySelector("figure h2")?.textContent === "action over time");
    await page.locator("[data-seconds]").first().press("+");
    const first = await seen();
    await page.waitForFunction((old) => document.querySelector("[data-seconds] path.colour0").getAttribute("d") !== old, first.line);
    const later = await seen();
    const whileLive = [...problems];
    process.kill(Number(pid), "SIGTERM");
    await page.getByText("The run no longer answers").waitFor();
    console.log(JSON.stringify({ first, later, loads, problems: whileLive }));
  } finally {
    await browser.close();
  }
}

main();
