// Gives a page another width, and returns once the page has been told: a browser does that with a later frame.
module.exports = async (page, width) => {
  await page.evaluate(() => {
    window.resized = new Promise(done => addEventListener('resize', () => done(), {once: true}));
  });
  await page.setViewportSize({...page.viewportSize(), width});
  await page.evaluate(() => window.resized);
};
