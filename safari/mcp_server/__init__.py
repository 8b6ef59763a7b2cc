"""The toolbox for an outside agent, over the Model Context Protocol."""
