// export_speedscope.js FILE: has speedscope import the file, and prints what its Export button then saves.
const fs = require('fs'), path = require('path'), {pathToFileURL} = require('url');
const launch = require('./launch.js');

(async () => {
  const browser = await launch();
  try {
    const page = await browser.newPage({offline: true});
    page.setDefaultTimeout(120000);
    const failed = new Promise((_, reject) => {
      page.on('dialog', d => reject(new Error(d.message())));
      page.on('console', m => m.text().startsWith('Failed to load format') && reject(new Error(m.text())));
    });
    await Promise.race([failed, (async () => {
      await page.goto(pathToFileURL(path.join(process.env.NODE_PATH, 'speedscope/dist/release/index.html')).href);
      await page.setInputFiles('input[type=file]', process.argv[2]);
      const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export').click()]);
      process.stdout.write(fs.readFileSync(await download.path()));
    })()]);
  } finally {
    await browser.close();
  }
})().catch(e => { console.error(e.message); process.exitCode = 1; });
