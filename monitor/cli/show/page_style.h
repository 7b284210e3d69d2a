#pragma once

#include <string_view>

namespace pmix_watch::cli {

// The states' colours are Okabe and Ito's, which colour-blind readers can tell apart.
inline constexpr std::string_view page_style = R"css(
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 66rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; print-color-adjust: exact }
article + article { border-top: 2px solid #d0d7de; margin-top: 3rem; padding-top: 1rem }
header { border-left: 6px solid #bf8700; padding: .1rem 1rem; background: #f6f8fa }
header.stalled, header.failed { border-color: #cf222e }
header.healthy, header.running { border-color: #1a7f37 }
h1 { font-size: 1.3rem }
h2 { font-size: 1.05rem; margin: 1.8rem 0 .6rem; border-bottom: 1px solid #d0d7de }
h3 { font-size: .9rem; margin: .8rem 0 .3rem }
table { border-collapse: collapse }
td, th { padding: .12rem 1.2rem .12rem 0; text-align: left; vertical-align: top }
th { white-space: nowrap }
.scroll { overflow-x: auto }
.tree td { font: 13px/1.25 ui-monospace, monospace; white-space: pre; padding-block: 0 }
.tiles { display: flex; flex-wrap: wrap; gap: 2px }
i { display: inline-block; width: 13px; height: 13px; border-radius: 2px; vertical-align: -1px;
    font: normal 12px/26px ui-monospace, monospace; text-align: center; color: #000 }
.labelled i { width: auto; min-width: 26px; height: 26px; padding: 0 3px }
i.waiting { background: #9fd0f0 }
i.polling { background: #cc79a7 }
i.idle { background: #e69f00 }
i.busy { background: #2fb68f }
i.paused { background: #f0e442 }
i.gone { background: #57606a; color: #fff }
i.unlisted { background: repeating-linear-gradient(45deg, #fff 0 2px, #c5ccd3 2px 4px) }
i.share { width: auto; min-width: 34px; height: auto; padding: 2px 4px; line-height: 15px }
pre { font: 13px/1.4 ui-monospace, monospace }
i.suspect { outline: 3px solid #cf222e; position: relative }
.legend span { margin-right: 1.2rem; white-space: nowrap }
.timeline { width: 100% }
.timeline td:first-child { white-space: nowrap; text-align: right; width: 5rem }
.timeline td:last-child { width: 45%; vertical-align: middle; padding-right: 0 }
.bar { height: 10px; min-width: 2px; background: #8c959f }
.bar.trouble { background: #cf222e }
.chart { display: flex; align-items: flex-end; gap: 2px; height: 8rem; border-bottom: 1px solid #8c959f }
.chart div { flex: 1; max-width: 4rem; height: 100%; display: flex; flex-direction: column; justify-content: flex-end }
.chart i { display: block; width: 100%; border-radius: 0 }
.numbers td { white-space: pre-wrap }
.numbers td + td, .numbers th + th { text-align: right }
)css";

}  // namespace pmix_watch::cli
