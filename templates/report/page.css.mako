:root { color-scheme: only light; }
body {
  max-width: 1160px; margin: 0 auto; padding: 1rem 1.5rem 3rem;
  font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; overflow-wrap: anywhere;
}
h1 { margin-bottom: 0.3rem; }
h2 { margin-top: 2.2rem; padding-bottom: 0.2rem; border-bottom: 1px solid #ccc; }
nav { display: flex; flex-wrap: wrap; gap: 0 1.2rem; }
a { color: #0072b2; }
p { margin: 0.5rem 0; }
.note, figcaption, footer { font-size: 13px; color: #555; }
footer { margin-top: 2rem; }
summary { margin-top: 0.6rem; font-weight: 600; cursor: pointer; }

/* On a narrow screen, plots and tables scroll by themselves and the page does not. */
figure { margin: 1rem 0; break-inside: avoid; }
figure div, .table { overflow-x: auto; }
figure svg { max-width: 100%; min-width: 700px; height: auto; }

table { margin: 1rem 0 0.4rem; border-collapse: collapse; font-size: 13.5px; overflow-wrap: normal; }
caption { padding-bottom: 0.3rem; font-weight: 600; text-align: left; white-space: nowrap; }
th, td { padding: 0.15rem 0.6rem; font-variant-numeric: tabular-nums; }
th { vertical-align: bottom; border-bottom: 1px solid #222; }
td { vertical-align: top; }
tbody tr:nth-child(even) { background: #f4f4f4; }
tfoot tr:first-child { border-top: 1px solid #222; }
.left { text-align: left; }
td.left { white-space: pre-wrap; }
.right { text-align: right; }
td.right { font-family: ui-monospace, monospace; white-space: pre; }

.source pre { margin: 0; font: 13px/1.4 ui-monospace, monospace; white-space: pre-wrap; }
.source i { display: inline-block; min-width: 2.5rem; margin-right: 1rem; color: #666; font-style: normal; text-align: right; }
.counted, .faulty { margin: 0.1rem 0 0.3rem 3.5rem; padding: 0 0.6rem; border-left: 3px solid #0072b2; font-size: 13px; }
.faulty { border-color: #d55e00; background: #fff6f0; }
.source p { margin: 0.1rem 0; }
.hits { display: flex; gap: 2px; font: 11px/1.3 ui-monospace, monospace; text-align: center; overflow-wrap: normal; }
.hits div { flex: none; min-width: 26px; background: #eee; overflow: visible; }
.hits b, .hits span { display: block; margin-bottom: 1px; padding: 0 2px; }
.served { background: #0072b2; color: #fff; }
.waits { background: #b84a00; color: #fff; }
