// What the scripts that open a page in Chromium share.

const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

function launch() {
  const found = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? found() });
}

// Between two shares of the element's width. A live page may replace the element at any time.
async function drag(page, element, from, to) {
  const { x, y, width, height } = await element.evaluate((it) => {
    it.scrollIntoView({ block: "center" });
    return it.getBoundingClientRect().toJSON();
  });
  await page.mouse.move(x + from * width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + height / 2, { steps: 3 });
  await page.mouse.up();
}

module.exports = { drag, launch };
