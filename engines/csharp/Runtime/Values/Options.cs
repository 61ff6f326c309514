#nullable enable
using System.Collections.Generic;

namespace Zoneweave
{
    public sealed partial class Options
    {
        /// <summary>For one gateway, at <c>host:port</c>, with no content and no settings.</summary>
        public Options(string gateway, string token, Trust trust)
            : this(
                gateways: new List<string> { gateway },
                token: token,
                trust: trust,
                serverName: null,
                contentDir: null,
                contentFiles: new Dictionary<string, byte[]>(),
                settings: new Dictionary<string, string>())
        {
        }

        /// <summary>Leaves out the token, so that it reaches no log.</summary>
        public override string ToString() => Printing.Fields(nameof(Options), nameof(Gateways), Gateways);
    }
}
