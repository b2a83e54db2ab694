import "@xterm/xterm/css/xterm.css";
import "./styles/theme.css";
import "./styles/components.css";
import "./styles/frame.css";
import "./styles/terminal.css";
import "./styles/output.css";
import "./styles/topology.css";
import "./styles/tabs.css";
import "./styles/changes.css";
import "./styles/grants.css";
import { render } from "preact";
import { startConnection } from "./api/connection";
import { App } from "./shell/App";

startConnection();
const root = document.getElementById("app");
if (root) render(<App />, root);
