// time_page.js FILE ROUNDS: opens a page in Chromium, uses it, and prints as JSON the milliseconds of each step in
// each round: on the clock, and of the processor's time in the page's thread.
const {pathToFileURL} = require('url');
const launch = require('../tests/viewers/launch.js');
const [file, rounds] = process.argv.slice(2);

// Runs in the page. A timer that is set during a frame fires once that frame has been painted.
function watch() {
  const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  window.drawn = new Promise(done => new MutationObserver((_, observer) => {
    if (!document.body?.classList.contains('ready')) return;
    observer.disconnect();
    painted().then(done);
  }).observe(document, {subtree: true, attributeFilter: ['class']}));
  for (const type of ['click', 'input']) {
    addEventListener(type, event => { window.answered = painted().then(now => now - event.timeStamp); });
  }
}

async function round(browser) {
  const page = await browser.newPage({offline: true, viewport: {width: 1280, height: 1200}});
  page.on('pageerror', error => { throw error; });
  await page.addInitScript(watch);
  const tools = await page.context().newCDPSession(page);
  await tools.send('Performance.enable', {timeDomain: 'threadTicks'});
  const processorMs = async () => {
    const {metrics} = await tools.send('Performance.getMetrics');
    return 1000 * metrics.find(({name}) => name === 'ThreadTime').value;
  };
  await page.waitForTimeout(500);  // For the new tab's own start to end.
  await page.goto(pathToFileURL(file).href);
  const times = {drawn: [await page.evaluate(() => window.drawn), await processorMs()]};
  const time = async (name, act) => {
    const before = await processorMs();
    await act();
    times[name] = [await page.evaluate(() => window.answered), await processorMs() - before];
  };
  // Playwright's own click would add its checks to the page's time.
  const click = async (name, selector, x = 10, y = 10) => {
    const corner = await page.evaluate(selector => {
      document.querySelector(selector).scrollIntoView({block: 'nearest'});
      return document.querySelector(selector).getBoundingClientRect().toJSON();
    }, selector);
    await page.mouse.move(corner.x + x, corner.y + y);
    await page.waitForTimeout(200);
    await time(name, () => page.mouse.click(corner.x + x, corner.y + y));
  };
  await click('choose a box', '#graph', 20, 70);
  await click('zoom', '#graph', 20, 70);
  await click('zoom out', '#zoom-out');
  await click('choose a row', '#function-table tbody tr:nth-child(3)');
  await click('sort by name', '#function-table th:last-child button');
  await page.keyboard.press('/');
  await time('search', () => page.keyboard.insertText('st'));
  await page.keyboard.press('Escape');
  if (await page.isVisible('#time')) await click('choose a window', '.strip', 300);
  if (await page.isVisible('#threads')) await click('choose a thread', '#thread-table tbody tr');
  await page.close();
  return times;
}

(async () => {
  const browser = await launch();
  try {
    const all = [];
    while (all.length < Number(rounds)) all.push(await round(browser));
    console.log(JSON.stringify(all));
  } finally {
    await browser.close();
  }
})().catch(error => { console.error(error.message); process.exitCode = 1; });
