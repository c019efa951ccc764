// Starts the Chromium that $CHROMIUM names, cut off from the network.
const {chromium} = require('playwright-core');

module.exports = () => chromium.launch({executablePath: process.env.CHROMIUM, args: [
  '--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic', '--no-first-run',
  '--host-resolver-rules=MAP * ~NOTFOUND', '--enable-unsafe-swiftshader']});
