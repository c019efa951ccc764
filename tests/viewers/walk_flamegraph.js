// walk_flamegraph.js FILE KEY...: presses keys in a flame graph, and prints as JSON what it showed after each.
// A KEY that starts with `=` is text to type.
const {pathToFileURL} = require('url');
const launch = require('./launch.js');
const [file, ...keys] = process.argv.slice(2);

// Runs in the page.
function look() {
  const shown = Array.from(document.querySelectorAll('#boxes > svg:not(.hidden)'));
  const name = box => box?.firstChild.textContent.split('\n')[0];
  return {
    cursor: name(document.querySelector('.cursor')),
    matched: document.querySelector('#matched').textContent,
    labels: Object.fromEntries(shown.map(box => [name(box), box.lastChild.textContent])),
    clipped: shown.filter(box => box.lastChild.getComputedTextLength() > box.width.baseVal.value).map(name),
  };
}

(async () => {
  const browser = await launch();
  try {
    const page = await browser.newPage({offline: true, viewport: {width: 1000, height: 900}});
    page.on('pageerror', error => console.error(error.message));
    await page.goto(pathToFileURL(file).href);
    const seen = [];
    for (const key of keys) {
      await (key.startsWith('=') ? page.keyboard.type(key.slice(1)) : page.keyboard.press(key));
      seen.push(await page.evaluate(look));
    }
    console.log(JSON.stringify(seen));
  } finally {
    await browser.close();
  }
})().catch(error => { console.error(error.message); process.exitCode = 1; });
