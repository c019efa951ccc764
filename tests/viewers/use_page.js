// use_page.js FILE STEPS: takes the steps, a JSON list, as a person would. Prints as JSON what the page showed at first
// and after each step, and all that went wrong: an error, a dialog, a breach of its policy, or any request.
const {pathToFileURL} = require('url');
const launch = require('./launch.js');
const resize = require('./resize.js');
const [file, steps] = process.argv.slice(2);
const address = pathToFileURL(file).href;
const ROW_PIXELS = 20;

// Runs in the page, before its own script: notes the labels of the graph's last painting.
function watchTheCanvas() {
  const {fillText, scale} = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.scale = function (...values) {
    window.labels = [];
    scale.apply(this, values);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const [red, green, blue] = this.getImageData(x + 4, y + 3, 1, 1).data;
    window.labels.push({text, x, isItalic: this.font.includes('italic'), colour: [red, green, blue]});
    fillText.call(this, text, x, y);
  };
}

// Runs in the page.
function look() {
  const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
  const shown = selector => all(selector).filter(each => each.checkVisibility());
  const cells = row => Array.from(row.cells, cell => cell.textContent);
  const rows = within => all('tbody tr', within).map(cells);
  const table = frame => all('tbody tr', frame).map(row => ({
    cells: cells(row), spelling: row.querySelector('.name')?.title, isChosen: row.ariaCurrent === 'true',
  }));
  return {
    address: decodeURIComponent(location.hash),
    text: Object.fromEntries(shown('[id]').map(each => [each.id, each.textContent.trim()])),
    tables: Object.fromEntries(shown('.table').map(frame => [frame.id, table(frame)])),
    listings: shown('.listing').map(rows),
    labels: window.labels,
    search: document.querySelector('#search').value,
    focus: document.activeElement.closest('[id]')?.id,
    focusedText: document.activeElement.closest('tr')?.textContent,
    background: getComputedStyle(document.body).backgroundColor,
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
    scrollsSideways: shown('.table').filter(each => each.scrollWidth > each.clientWidth).map(each => each.id),
    foreign: all('body :is(img, iframe, a, object, script:not(body > script))').length,
  };
}

async function pointAt(page, selector, share, y) {
  await page.locator(selector).scrollIntoViewIfNeeded();
  const box = await page.locator(selector).boundingBox();
  await page.mouse.move(box.x + share * box.width, box.y + y);
}

const ready = page => page.waitForSelector('body.ready');
const painted = page => page.evaluate(() => new Promise(done => requestAnimationFrame(() => setTimeout(done))));
const STEPS = {
  click: (page, selector) => page.click(selector),
  focus: (page, selector) => page.focus(selector),
  type: (page, text) => page.keyboard.type(text),
  thread: (page, value) => page.selectOption('#thread', value),
  width: resize,
  async scheme(page, colorScheme) {
    await page.emulateMedia({colorScheme});
    await page.waitForSelector(`html[data-theme=${colorScheme}]`);  // The page is told with a later frame.
  },
  back: page => page.goBack(),
  reload: page => page.reload().then(() => ready(page)),
  open: (page, hash) => page.goto(`${address}#${hash}`),
  // As Safari does after a hundred changes in ten seconds.
  refuseAddresses: page => page.evaluate(() => {
    history.replaceState = () => { throw new DOMException('too many', 'SecurityError'); };
  }),
  async allowAddresses(page) {
    await page.evaluate(() => { delete history.replaceState; });
    await page.waitForURL(url => url.hash !== '');
  },
  async keys(page, ...keys) {
    for (const key of keys) await page.keyboard.press(key);
  },
  async box(page, share, row) {
    await pointAt(page, '#graph', share, (row + 0.5) * ROW_PIXELS);
    await page.mouse.down();
    await page.mouse.up();
  },
  async drag(page, from, to, strip = 0) {
    await pointAt(page, `.strip >> nth=${strip}`, from, 30);
    await page.mouse.down();
    await pointAt(page, `.strip >> nth=${strip}`, to, 30);
    await page.mouse.up();
  },
  scroll: (page, selector) => page.locator(selector).evaluate(each => each.scrollTo(0, each.scrollHeight)),
  allRows: page => page.locator('#function-table .more').evaluate(more => { while (!more.hidden) more.click(); }),
};

(async () => {
  const browser = await launch();
  try {
    const problems = [];
    const page = await browser.newPage({offline: true, viewport: {width: 1280, height: 900}});
    page.on('pageerror', error => problems.push(error.message));
    page.on('console', message => message.type() === 'error' && problems.push(message.text()));
    page.on('dialog', dialog => problems.push(dialog.message()) && dialog.dismiss());
    page.on('request', request => request.url().startsWith(address) || problems.push(`asked for ${request.url()}`));
    await page.addInitScript(watchTheCanvas);
    await page.goto(address);
    await ready(page);
    await painted(page);
    const seen = [await page.evaluate(look)];
    for (const [name, ...values] of JSON.parse(steps)) {
      await STEPS[name](page, ...values);
      await painted(page);
      seen.push(await page.evaluate(look));
    }
    console.log(JSON.stringify({problems, seen}));
  } finally {
    await browser.close();
  }
})().catch(error => { console.error(error.message); process.exitCode = 1; });
