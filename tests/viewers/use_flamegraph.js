// use_flamegraph.js FILE BOX PATTERN...: uses a flame graph as a person would, and prints what it saw as JSON.
const {pathToFileURL} = require('url');
const launch = require('./launch.js');
const resize = require('./resize.js');
const [file, boxName, ...patterns] = process.argv.slice(2);

(async () => {
  const browser = await launch();
  try {
    const seen = {problems: [], matched: {}};
    const open = async options => {
      const page = await browser.newPage({offline: true, viewport: {width: 1000, height: 900}, ...options});
      page.on('pageerror', error => seen.problems.push(error.message));
      page.on('dialog', dialog => seen.problems.push(dialog.message()) && dialog.dismiss());
      await page.goto(pathToFileURL(file).href);
      return page;
    };
    const box = page => page.locator('#boxes > svg').filter({has: page.locator('title', {hasText: `${boxName}\n`})}).first();
    const width = async page => Math.round((await box(page).locator('rect').boundingBox()).width);

    const page = await open({});
    seen.width = await width(page);
    await box(page).locator('rect').hover();
    seen.status = await page.locator('#status').textContent();
    await box(page).locator('rect').click();
    seen.zoomedWidth = await width(page);
    seen.hiddenByZoom = await page.locator('#boxes > .hidden').count();
    await page.locator('#reset').click();
    await page.keyboard.press('Home');  // The cursor's outline would count as width.
    seen.resetWidth = await width(page);
    for (const pattern of patterns) {
      await page.keyboard.press('Control+f');
      await page.keyboard.type(pattern);
      seen.matched[pattern] = await page.locator('#matched').textContent();
      await page.keyboard.press('Escape');
    }
    await resize(page, 2000);
    seen.widthInWiderWindow = await width(page);

    const plain = await open({javaScriptEnabled: false});
    seen.withoutScript = {width: await width(plain), label: await box(plain).locator('text').isVisible()};
    console.log(JSON.stringify(seen));
  } finally {
    await browser.close();
  }
})().catch(error => { console.error(error.message); process.exitCode = 1; });
