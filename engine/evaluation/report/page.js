"use strict";
const byId = (id) => document.getElementById(id);
const layers = JSON.parse(byId("layers").textContent);
const SHADES = 7;

// A layer with fewer shades than the palette still runs from its lightest to its darkest.
const shadeStyle = (shade, layer) => `shade${Math.round(((shade + 1) * SHADES) / (layer.edges.length + 1))}`;

function drawMap() {
  const hour = byId("hour").valueAsNumber;
  const layer = layers[byId("layer").value];
  const outlines = Array(layer.edges.length + 1).fill("");
  layers.cells.forEach((cell, i) => {
    const shade = Number(layer.hours[hour][i]);
    if (shade) outlines[shade - 1] += `M${cell % layers.columns} ${Math.floor(cell / layers.columns)}h1v1h-1z`;
  });
  byId("shades").replaceChildren(...outlines.map((outline, shade) => {
    const path = byId("land").cloneNode();
    path.removeAttribute("id");
    path.setAttribute("class", shadeStyle(shade, layer));
    path.setAttribute("d", outline);
    return path;
  }));
  byId("ramp").replaceChildren(...[0, ...layer.edges].map((edge, shade) => {
    const swatch = document.createElement("li");
    swatch.className = shadeStyle(shade, layer);
    swatch.appendChild(document.createElement("span")).textContent = edge.toLocaleString("en");
    return swatch;
  }));
  const clock = `${String(hour).padStart(2, "0")}:00`;
  const where = layer === layers.away ? "at a place other than home" : "at home or at another place";
  byId("clock").textContent = clock;
  byId("hour").setAttribute("aria-valuetext", clock);
  byId("reading").textContent = `At ${clock}, ${layer.people[hour].toLocaleString("en")} residents are ${where}.`;
}

const buttons = [...byId("picker").children];
const days = byId("residents").querySelectorAll("article");

function showResident(chosen) {
  buttons.forEach((button, i) => {
    button.setAttribute("aria-pressed", i === chosen);
    days[i].hidden = i !== chosen;
  });
}

byId("hour").addEventListener("input", drawMap);
byId("layer").addEventListener("input", drawMap);
buttons.forEach((button, i) => button.addEventListener("click", () => showResident(i)));
byId("picker").hidden = false;
drawMap();
showResident(0);
