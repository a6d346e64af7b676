/// The look of a report's page, on a screen and on paper.
#pragma once

#include <string_view>

namespace preheat::client {

/// Graver states are darker as well as redder, so they differ in grey and to the colour-blind.
constexpr std::string_view style_sheet = R"css(
:root { --ink: #1b2330; --faint: #5b6575; --rule: #dde1e8; --wash: #f5f6f9; --blue: #2563a8;
  --fault: #b3201b; color-scheme: light; }
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { max-width: 1040px; margin: 0 auto; padding: 24px 28px; background: #fff; color: var(--ink);
  font: 14px/1.45 system-ui, "Segoe UI", Helvetica, Arial, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 24px; }
h1 span { color: var(--faint); font-weight: 400; }
h2 { margin: 28px 0 8px; padding-bottom: 4px; border-bottom: 2px solid var(--ink); font-size:
  17px; }
h3 { margin: 16px 0 4px; font-size: 14px; }
h2, h3 { break-after: avoid; }
p { margin: 8px 0; }
header p { margin: 2px 0 4px; }
header p, footer, small, .aside, .legend, dt, th { color: var(--faint); }
small, .aside, .legend, footer { font-size: 12px; font-weight: 400; }
td small { display: block; }
footer { margin-top: 32px; padding-top: 8px; border-top: 1px solid var(--rule); }
nav a { display: inline-block; margin-right: 16px; color: var(--blue); text-decoration: none; }
code { font: 12px ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; }
code, .hosts, .list { overflow-wrap: anywhere; }
.hosts { min-width: 6em; max-width: 22em; font-weight: 600; }
section { overflow-x: auto; }
table { width: 100%; margin: 8px 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 12px 4px 0; border-bottom: 1px solid var(--rule); text-align: left; }
th { font-size: 12px; font-weight: 600; white-space: nowrap; }
tr, svg, .card, .pair, .absent { break-inside: avoid; }
.figure { white-space: nowrap; }
.tight { width: 1%; white-space: nowrap; }
.low { color: var(--fault); font-weight: 600; }

.fault { background: var(--fault); color: #fff; }
.unreachable { background: #454e5e; color: #fff; }
.outlier { background: #f6c667; color: #4d2c00; }
.note { background: #e4e7ed; color: #39414f; }
.good { background: #d3ecdc; color: #14502f; }
.badge { padding: 1px 7px; border-radius: 3px; font-size: 12px; font-weight: 600; white-space:
  nowrap; }
.banner { margin: 14px 0 8px; padding: 9px 14px; border-radius: 4px; font-size: 17px;
  font-weight: 600; }
.map { display: flex; flex-wrap: wrap; gap: 2px; margin: 8px 0; }
.map i { width: 13px; height: 13px; border-radius: 2px; }
.map .good, .legend .good { background: #9fd4b2; }
.legend span { display: inline-block; margin-right: 14px; }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 4px; vertical-align:
  -1px; }
.absent { padding: 6px 10px; border: 1px dashed #aab1bd; border-radius: 4px; color: var(--faint); }
.absent b, .absent code { color: var(--ink); }
.absent code { display: inline-block; }

.card { margin: 10px 0; padding: 8px 14px; border: 1px solid var(--rule); border-radius: 4px;
  border-left: 4px solid var(--fault); }
.card h3, .card p { margin: 2px 0; }
.card table { margin: 0; font-size: 13px; }
.card th, .card td { padding: 1px 10px 1px 0; white-space: nowrap; }
.pair { display: flex; flex-wrap: wrap; gap: 6px 24px; align-items: flex-start; margin-top: 6px; }
.pair > * { flex: 1 1 340px; }
.pair > svg { flex: 0 1 540px; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 1px 12px; margin: 0; font-size:
  13px; }
dd { margin: 0; }

svg { display: block; max-width: 100%; height: auto; font-size: 11px; }
svg text { fill: var(--faint); }
svg .grid { stroke: var(--rule); fill: none; }
svg .axis { stroke: var(--faint); fill: none; }
svg .roof { stroke: var(--ink); stroke-width: 2; fill: none; }
svg .roof.fp64 { stroke-width: 1.5; stroke-dasharray: 5 3; }
svg .label { fill: var(--ink); font-weight: 600; }
svg .sweep { fill: #fff; stroke: var(--faint); }
svg .dot { fill: var(--blue); fill-opacity: .75; }
svg .mark { fill: var(--blue); stroke: #fff; }
svg .number { fill: #fff; font-weight: 700; }
svg .low { fill: var(--fault); }
svg .drop { stroke: var(--fault); }
svg .zone { fill: #fdf0ee; }
.key { display: inline-block; width: 18px; border-radius: 9px; background: var(--blue); color: #fff;
  font-size: 11px; font-weight: 700; line-height: 18px; text-align: center; }
.strip { width: 290px; min-width: 200px; }
.bar { display: flex; width: 100%; min-width: 160px; height: 14px; }
.track { background: #e4e7ed; }
.rates table { min-width: 640px; table-layout: fixed; }
.rates th:nth-child(1) { width: 20%; }
.rates th:nth-child(3) { width: 36%; }

.matrix { width: auto; border-collapse: separate; border-spacing: 2px; }
.matrix th, .matrix td { padding: 4px 10px; border: 0; text-align: center; white-space: nowrap; }
.matrix small { color: inherit; }
.matrix .own { font-style: italic; }
.l0 { background: #cfe2f3; fill: #cfe2f3; }
.l1 { background: #f6dc9c; fill: #f6dc9c; }
.l2 { background: #ee9a4d; fill: #ee9a4d; }
.l3 { background: var(--fault); fill: var(--fault); color: #fff; }
.blank { background: var(--wash); fill: var(--wash); color: var(--faint); }
.legend .blank { outline: 1px solid var(--rule); }
.p0 { background: #aab1bd; } .p1 { background: #7b5ea7; } .p2 { background: #2563a8; }
.p3 { background: #7fb8dd; } .p4 { background: #e08a2e; } .p5 { background: #1f7045; }
.p6 { background: var(--ink); }

@page { margin: 14mm; }
@media print {
  body { max-width: none; padding: 0; zoom: .7; }
  section { overflow: visible; }
  nav { display: none; }
}
)css";

}  // namespace preheat::client
