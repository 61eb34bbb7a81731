// Opens a report page in Chromium, on a desktop in light and on a phone in dark, and prints what a
// reader would see. Usage: node page.js PAGE [FOLDER FOR SCREENSHOTS]

const { pathToFileURL } = require("node:url");
const { drag, launch } = require("./browser.js");

const [file, screenshots] = process.argv.slice(2);

// Runs in the page.
function describe() {
  const light = (colour) => {
    const channels = colour.match(/[\d.]+/g).map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2];
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const contrast = (selector, property) =>
    all(selector).map((element) => {
      const ink = light(getComputedStyle(element)[property]);
      return (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
    });
  const labels = all(".labels span").map((label) => label.getBoundingClientRect().height);
  return {
    verdict: document.querySelector("h1").textContent,
    marks: all("path.mark").length,
    text: document.body.innerText,
    charts: all("figure").map((figure) => figure.querySelector("h2").textContent),
    empty_charts: all("figure").filter((figure) => !figure.querySelector(".ink")).length,
    foreign_elements: all("img, a, iframe, body script:not([type=module]), td *, h1 *").length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    is_dark: paper < 0.5,
    contrast: Math.min(...contrast("h1, li, td, dt, dd", "color"), ...contrast(".labels span", "color"), ...contrast("svg .ink", "stroke")),
    smallest_label: Math.min(...labels),
  };
}

async function view(browser, name, options) {
  const page = await browser.newPage(options);
  const problems = [];
  const address = pathToFileURL(file).href;
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("request", (request) => request.url() === address || problems.push(request.url()));
  await page.goto(address);
  const plot = page.locator(".plot").first();
  await (options.hasTouch ? plot.tap() : plot.hover());
  const hover = await page.locator("figure").first().locator("output, li b").allTextContents();
  if (screenshots) await page.screenshot({ path: `${screenshots}/${name}.png`, fullPage: true });
  const zoom = options.hasTouch ? null : await tryZoom(page);
  return { ...(await page.evaluate(describe)), hover, zoom, problems };
}

// What the last time chart shows while the first is hovered over, zoomed and set back.
async function tryZoom(page) {
  const charts = page.locator("[data-seconds]");
  if ((await charts.count()) < 2) return null;
  const seen = () =>
    charts.last().evaluate((figure) => ({
      cursor: figure.querySelector("output").textContent,
      ticks: [...figure.querySelectorAll(".below span")].map((label) => label.textContent),
      line_width: figure.querySelector("path.ink").getBoundingClientRect().width,
    }));
  const whole = await seen();
  await drag(page, charts.first().locator(".plot"), 0.5, 0.75);
  const zoomed = await seen();
  if (screenshots) await page.screenshot({ path: `${screenshots}/zoomed.png`, fullPage: true });
  await page.getByRole("button", { name: "Show the whole run" }).click();
  const back = await seen();
  await charts.first().press("+");
  return { whole, zoomed, back, by_key: await seen() };
}

async function main() {
  const browser = await launch();
  try {
    const desktop = await view(browser, "desktop", { viewport: { width: 1200, height: 900 }, colorScheme: "light" });
    const phone = await view(browser, "phone", { viewport: { width: 375, height: 720 }, colorScheme: "dark", hasTouch: true });
    console.log(JSON.stringify({ desktop, phone }));
  } finally {
    await browser.close();
  }
}

main();
