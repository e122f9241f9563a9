// Reads a list of Adaptive Cards, and writes what Microsoft's parser finds wrong with each.
const fs = require("node:fs");
const AdaptiveCards = require("adaptivecards/dist/adaptivecards.js");

const results = JSON.parse(fs.readFileSync(0, "utf8")).map((json) => {
  // A later element or property than the card's own version allows is a fault too.
  const context = new AdaptiveCards.SerializationContext(AdaptiveCards.Version.parse(json.version));
  const card = new AdaptiveCards.AdaptiveCard();
  card.parse(json, context);
  const faults = card.validateProperties().validationEvents.map((event) => event.message);
  for (let i = 0; i < context.eventCount; i++) {
    faults.push(context.getEventAt(i).message);
  }
  return { faults, elements: card.getItemCount() };
});
process.stdout.write(JSON.stringify(results));
