// The page's style sheet.
#pragma once

namespace tenon::reports {

constexpr const char* kStyle = R"(
:root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2028;--soft:#5b6472;
--rule:#e0e3e9;--blue:31 104 196;--red:217 95 18;--good:#17753c;--warn:#a34a08}
@media(prefers-color-scheme:dark){:root{--page:#111419;--card:#1b2028;--ink:#e6e9ee;--soft:#9aa4b2;
--rule:#313845;--blue:108 170 250;--red:250 152 78;--good:#62cf8b;--warn:#fab06a}}
*{box-sizing:border-box}
body{margin:0 auto;padding:16px;max-width:1080px;background:var(--page);color:var(--ink);
font:15px/1.45 system-ui,sans-serif;font-variant-numeric:tabular-nums}
h1{margin:12px 0 0;font-size:26px}h2{margin:0 0 10px;font-size:18px}h3{font-size:15px}
h1,p,dd,.samples,.list td:first-child{overflow-wrap:anywhere}
p{margin:4px 0 12px}p,dt,th,i,summary,figcaption span{color:var(--soft)}
.ending{font-weight:600;color:var(--warn)}.finished{color:var(--good)}
section,.headline div{margin:12px 0;padding:16px;background:var(--card);border-radius:8px;
border:1px solid var(--rule)}
dl,dd,figure{margin:0}summary{cursor:pointer}
.headline,.grid,.facts,.samples{display:grid;gap:12px}
.headline{grid-template-columns:repeat(auto-fit,minmax(140px,1fr))}
.headline div{margin:0;padding:10px 16px}.headline dd{font-size:26px;font-weight:600}
.facts{grid-template-columns:repeat(auto-fill,minmax(140px,1fr));margin-bottom:12px}
dt{font-size:13px}pre{overflow-x:auto;font-size:13px}
.grid{grid-template-columns:repeat(auto-fit,minmax(min(300px,100%),1fr));gap:12px 28px}
figcaption{display:flex;flex-wrap:wrap;gap:0 12px;align-items:baseline}figcaption span{font-size:13px}
.key::before{content:"";display:inline-block;width:10px;height:10px;margin-right:5px;
border-radius:5px;background:var(--c)}
.plot{padding:16px 14px 44px 52px}.plot>svg{display:block;width:100%;height:190px}
.plot svg{overflow:visible}.plot line{stroke:var(--rule)}.plot text{fill:var(--soft);font-size:12px}
.plot .chance{stroke:var(--soft);stroke-dasharray:4}
.plot,.test,.right{--rgb:var(--blue)}.train,.wrong{--rgb:var(--red)}
.plot g,.train,.test{--c:rgb(var(--rgb))}circle{fill:var(--c)}
polyline{fill:none;stroke:var(--c);stroke-width:2;stroke-linejoin:round}
polyline,.scatter path{vector-effect:non-scaling-stroke}
.wide{overflow-x:auto}table{border-collapse:collapse;font-size:13px}
th,td{padding:3px 8px;text-align:right;font-weight:400}
.beside{display:flex;flex-wrap:wrap;gap:16px 36px}
.beside>div{flex:1 1 240px;min-width:0}.beside>div:first-child{flex:2 1 auto}
.list{width:100%;margin-bottom:16px}.list tr{border-bottom:1px solid var(--rule)}
.list tr>:first-child{text-align:left;padding-left:0}
.list th:first-child{color:var(--ink);font-weight:600}
.matrix{margin:auto}.matrix th{padding:3px 6px}.matrix tr:first-child th{padding:4px 0;text-align:center}
.matrix th span{display:inline-block;max-inline-size:min(130px,20vw);overflow:hidden;
white-space:nowrap;text-overflow:ellipsis;vertical-align:bottom}
.turned{vertical-align:bottom}.turned span{writing-mode:vertical-rl;rotate:180deg;text-align:left}
.matrix td[class]{width:42px;min-width:24px;height:34px;padding:0 2px;text-align:center;
border:1px solid var(--rule);background:rgb(var(--rgb)/var(--s))}.full{color:var(--card)}
.map,.scatter{display:block;border:1px solid var(--rule)}
.map{width:560px;max-width:100%;shape-rendering:crispEdges}.map path{stroke:rgb(var(--rgb))}
.scatter path{stroke:var(--c);stroke-width:6;stroke-linecap:round;opacity:.75}
.scatter text{font-size:18px;font-weight:700;fill:var(--ink);stroke:var(--card);stroke-width:.25em;
paint-order:stroke;text-anchor:middle;dominant-baseline:central}
.samples{grid-template-columns:repeat(auto-fill,minmax(min(var(--n)*38px + 14px,100%),1fr));
gap:12px 20px;font-size:13px}
.samples img{width:calc(100%/var(--n));padding:1px;vertical-align:top;image-rendering:pixelated}
.c0{--c:#3c7fd9}.c1{--c:#ee8422}.c2{--c:#35a556}.c3{--c:#dd4444}.c4{--c:#9668d0}
.c5{--c:#9c6b48}.c6{--c:#ea7fc4}.c7{--c:#8a919b}.c8{--c:#c2b71f}.c9{--c:#22bccb}
.phases{width:100%}.phases th{text-align:left;padding-left:0}.phases td{white-space:nowrap}
.phases td:last-child{width:100%}
.phases div{height:12px;min-width:1px;border-radius:2px;background:rgb(var(--blue))}
.sizes div{background:var(--c)}
li{margin:4px 0}p b{color:var(--ink)}
@media print{body{background:none}figure,table{break-inside:avoid}h2,h3{break-after:avoid}}
@media(max-width:600px){body{padding:10px}section{padding:12px}.matrix{font-size:10px}
.headline{grid-template-columns:repeat(auto-fit,minmax(104px,1fr));gap:8px}
.headline div{padding:8px 10px}.headline dd{font-size:20px}
.matrix td[class]{height:26px}.scatter path{stroke-width:3.5}.scatter text{font-size:38px}}
)";

}  // namespace tenon::reports
