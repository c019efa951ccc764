// photograph.js FILE PNG: a picture of a page from its top to the first rows of its tables, for the README.
const {pathToFileURL} = require('url');
const launch = require('./launch.js');
const [file, picture] = process.argv.slice(2);

(async () => {
  const browser = await launch();
  try {
    const page = await browser.newPage({offline: true, viewport: {width: 1280, height: 1600}});
    await page.goto(pathToFileURL(file).href);
    await page.waitForSelector('body.ready');
    const {y, height} = await page.locator('#hot-lines').boundingBox();
    await page.screenshot({path: picture, clip: {x: 0, y: 0, width: 1280, height: y + height}});
  } finally {
    await browser.close();
  }
})().catch(error => { console.error(error.message); process.exitCode = 1; });
