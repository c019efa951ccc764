"""`--to html`: the whole report on one page. script/data.js has the types of what these modules make."""
